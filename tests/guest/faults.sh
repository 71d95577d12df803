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

	before=$(resources)
	timeout -k 2 "$LIMIT" "$faults" "$1" myna_root "$gid" "$2"
	same "$before" "$(resources)"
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

# devices COUNT: so many adapters exist, counted in each place where one shows.
devices() {
	local place found

	for place in /sys/{class/infiniband,bus/auxiliary/devices,kernel/debug/myna}; do
		found=("$place"/*)
		[ -e "${found[0]}" ] || found=()
		[ ${#found[@]} = "$1" ] || return
	done
}

# A try takes a second, so sysfs's nodes and short names are spared. myna's own allocations
# then come early, and the hundreds of ib_core's that follow are sampled.
link_allocations() {
	local n=0 refused=0 outcome='' cache

	for cache in /sys/kernel/slab/kmalloc-*; do
		[[ $cache == *-@(8|16) ]] || echo 1 >"$cache/failslab"
	done
	echo Y >$failslab/cache-filter
	load_myna
	ip link add spare0 type veth peer spare1
	until [ "$outcome" = spared ]; do
		n=$((n < 45 ? n + 1 : n * 3 / 2))
		[ $n -lt 20000 ]
		outcome=$("$TOP/build/tests/add-link" new0 spare0 $n)
		echo "allocation $n: $outcome"
		if [ "$outcome" = refused ]; then
			refused=$((refused + 1))
			devices 0
		else
			rdma link delete new0
			within "$LIMIT" devices 0
		fi
	done
	[ $refused -gt 0 ]
	# A reference left on the interface would keep this waiting.
	timeout "$LIMIT" ip link delete spare0
	unloads
}

# A new adapter has no debugfs files to arm yet, so the driver is bound to an old one again.
link_commands() {
	local driver=/sys/bus/auxiliary/drivers/mlx5_myna.rdma device=/sys/class/infiniband/new0
	local adapter n refused=0

	load_myna
	ip link add spare0 type veth peer spare1
	rdma link add new0 type myna netdev spare0
	adapter=$(basename "$(realpath $device/device)")
	for ((n = 1; n < 100; n++)); do
		[ ! -e $device ] || echo "$adapter" >$driver/unbind
		echo "$n 15" >/sys/kernel/debug/myna/new0/fail_command
		if echo "$adapter" >$driver/bind; then
			# Only a fault that binding did not reach is left to fail this query.
			echo 0 >$device/ports/1/hw_counters/lifespan
			cat $device/ports/1/hw_counters/tx_packets || break
		else
			refused=$((refused + 1))
			[ ! -e $device ]
		fi
	done
	[[ $refused -gt 0 && $n -lt 100 ]]
	says 'type GSI state RTS' rdma resource show qp link new0/1
	unloads
}

if [ -d $failslab ]; then
	echo N >$failslab/ignore-gfp-wait
	echo 0 >$failslab/verbose
	scenario "adding a link: allocations fail in turn" link_allocations
	echo N >$failslab/cache-filter
fi
scenario "starting an adapter: each command fails in turn" link_commands

must two_hosts root myna b myna
gid=$(gid_index root)
if [ -d $failslab ]; then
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
