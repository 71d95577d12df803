#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Debian 13's UCX, which scripts/lab/new-ucx provides.
# guest: --guests 2
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/guest/lib-ucx.sh
. "$(dirname "$0")/lib-ucx.sh"

ucx=$CACHE/ucx-debian13
[ -e "$ucx/ucx_perftest" ] || bail 'run scripts/lab/new-ucx, which unpacks the packages'

must two_guests myna
check "it is a UCX that needs DEVX" \
	says 'version: 1\.(1[6-9]|[2-9][0-9])' "$ucx/run" "$ucx/usr/bin/ucx_info" -v
ucx_tests "$ucx/ucx_perftest" "$ucx/run"
finish
