#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# UC, UD, XRC, SRQs and multicast, through stock programs.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

programs() {
	local kind run

	for kind in uc ud srq xsrq; do
		check "ibv_${kind}_pingpong, $1" pingpong "$2" "$3" "ibv_${kind}_pingpong" -n 40
	done
	for run in "write_bw -c UC" "send_lat -c UC" "send_bw -c UD" "send_lat -c UD" \
		"write_bw -c XRC" "read_lat -c XRC" "send_bw -c XRC" "atomic_bw -c XRC"; do
		# shellcheck disable=SC2086 # a program and its options
		check "ib_$run, $1" perftest "$2" "$3" ib_$run -n 20
	done
}

# The receiver ends only once every message has come.
multicast() {
	local options=(-m 239.1.1.1 -C 10 -S 500) receiver

	spawn "$1" timeout "$LIMIT" stdbuf -oL mckey "${options[@]}" -b "${ADDR[$1]}" >"$WORK/mckey"
	receiver=$!
	within "$LIMIT" grep -q 'joined' "$WORK/mckey"
	on "$2" timeout "$LIMIT" mckey "${options[@]}" -b "${ADDR[$2]}" -s
	wait $receiver
	says 'data transfers complete' cat "$WORK/mckey"
}

must two_hosts a myna b myna
each_path programs
check "mckey, one host" multicast a a
check "mckey, two hosts" multicast a b
finish
