#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Debian's UCX on its accelerated transports.
# guest: --guests 2
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

# shellcheck source=tests/guest/lib-ucx.sh
. "$(dirname "$0")/lib-ucx.sh"

must two_guests myna
ucx_tests ucx_perftest
finish
