#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdma-core's own test suite, with myna's default settings only.
ONLY=${ONLY:-local_copy=1} exec bash "$(dirname "$0")/pyverbs.sh"
