#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Reach the advertised counts of QPs, CQs, SRQs and regions, which takes gigabytes.
# guest: --memory 8192 --timeout 1800
# shellcheck source=tests/guest/lib-verbs.sh
. "$(dirname "$0")/lib-verbs.sh"

must two_hosts a myna b myna
verbs "full" a -t 600 limit.{regions,cqs,srqs,qps}/rc
check "rmmod leaves nothing" unloads
finish
