#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# DC through stock perftest, on every path that data can take.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

programs() { each_perftest "$@" -c DC; }

must two_hosts a myna b myna
each_path programs
finish
