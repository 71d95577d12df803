#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# RC through stock ping-pong and perftest, on every path that data can take.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

programs() {
	check "ibv_rc_pingpong -c, $1" pingpong "$2" "$3" ibv_rc_pingpong -n 50 -c
	check "ibv_rc_pingpong -e, $1" pingpong "$2" "$3" ibv_rc_pingpong -n 50 -e
	each_perftest "$@"
}

must two_hosts a myna b myna
each_path programs
# Both CPUs spin, so on a host that cannot run both at once, each hop takes a time slice.
LIMIT=180
check "no doorbell of a long ping-pong is lost" perftest a a ib_write_lat -n 10000
check "nor between two hosts" perftest a b ib_write_lat -n 2000
finish
