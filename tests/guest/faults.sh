#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every create path survives a failed allocation, a failed command and a silent adapter.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

faults=$TOP/build/tests/faults
failslab=/sys/kernel/debug/failslab
mapfile -t paths < <("$faults" | cut -d ' ' -f 1)
mapfile -t command_paths < <("$faults" | sed -n 's/ commands//p')

# inject KIND PATH
inject() {
	local before

	before=$(rdma resource)
	timeout -k 2 "$LIMIT" "$faults" "$1" myna_root "$gid" "$2"
	same "$before" "$(rdma resource)"
}

# A timeout is slow and can take the adapter with it, so each path gets one of its own.
silence() {
	local path n=0 pids=() pid

	for path in "${command_paths[@]}"; do
		n=$((n + 1))
		cable root "near$n" root "far$n"
		address root "near$n" "10.1.$n.1/24"
		adapter root myna "near$n" "myna$n"
		timeout -k 2 90 "$faults" silent "myna$n" "$(gid_index root)" "$path" &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid"
	done
}

must two_hosts root myna b myna
gid=$(gid_index root)
if [ -d $failslab ]; then
	echo N >$failslab/ignore-gfp-wait
	echo 0 >$failslab/verbose
	for path in "${paths[@]}"; do
		name="$path: each allocation fails in turn"
		if [ "$path" = xrc_target ]; then
			skip "$name" "ib_core's create_xrc_qp_user() leaks the XRC domain on failure"
		else
			check "$name" inject alloc "$path"
		fi
	done
fi
for path in "${command_paths[@]}"; do
	check "$path: each command fails in turn" inject command "$path"
done
check "the adapter still carries data" compare_data root b
[ "$KERNEL" = debug ] || check "each path's last command times out" silence
check "rmmod leaves nothing" unloads
finish
