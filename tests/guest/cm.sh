#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdma_cm and UD through stock programs, between myna hosts and against rxe.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

programs() {
	check "rping -V, $1" compare_data "$2" "$3"
	check "ucmatose, $1" cm_pair "$2" "$3" ucmatose -c 2
	check "udaddy, $1" cm_pair "$2" "$3" udaddy
	check "ib_write_bw -R, $1" cm_perftest "$2" "$3" ib_write_bw -n 20
	check "ibv_ud_pingpong -c, $1" pingpong "$2" "$3" ibv_ud_pingpong -n 40 -c
	check "ib_send_lat -c UD, $1" perftest "$2" "$3" ib_send_lat -n 20 -c UD
}

must two_hosts a myna b myna
programs "two hosts" a b
check "rping -V, one host" compare_data a a
cleanup

must two_hosts root rxe b myna
programs "myna to rxe" root b
programs "rxe to myna" b root
finish
