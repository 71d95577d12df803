#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# One short run of each transport, for the older kernel and the slow debug kernel.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

programs() {
	check "ibv_rc_pingpong -c -e, $1" pingpong "$2" "$3" ibv_rc_pingpong -n 10 -r 16 -c -e
	check "rping -V, $1" compare_data "$2" "$3"
	check "ib_atomic_bw, $1" perftest "$2" "$3" ib_atomic_bw -n 10
	check "ib_write_bw -c DC, $1" perftest "$2" "$3" ib_write_bw -n 5 -s 8192 -c DC
}

must two_hosts a myna b myna
programs "local_copy=1" a a
programs "two hosts" a b
# With both CPUs spinning, each watches the doorbell page of the other.
check "no doorbell of a long ping-pong is lost" perftest a a ib_write_lat -n 300
check "ibv_ud_pingpong -c" pingpong a b ibv_ud_pingpong -n 10 -r 16 -c
check "rmmod leaves nothing" unloads
finish
