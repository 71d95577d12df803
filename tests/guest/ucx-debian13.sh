#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Debian 13's UCX, which scripts/lab/new-ucx provides.
# guest: --guests 2
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/guest/lib-ucx.sh
. "$(dirname "$0")/lib-ucx.sh"

ucx=$CACHE/ucx-debian13
[ -e "$ucx/run" ] || bail 'run scripts/lab/new-ucx, which unpacks the packages'

must two_guests myna
check "it is a UCX that needs DEVX" \
	says 'version: 1\.(1[6-9]|[2-9][0-9])' "$ucx/run" "$ucx/usr/bin/ucx_info" -v
# Its ucx_perftest starts only as an MPI job.
ucp_tests "$ucx/run"
finish
