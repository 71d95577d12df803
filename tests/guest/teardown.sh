#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Killing, detaching and unloading in mid-traffic, alone and racing each other.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

# The debug kernel is some 50 times slower.
DEADLINE=5
[ "$KERNEL" != debug ] || DEADLINE=60

kill_programs() {
	kill -KILL "$server" "$client" 2>/dev/null || true
	within "$DEADLINE" exited "$server"
	within "$DEADLINE" exited "$client"
}

# A process has closed its files by the time that it is a zombie.
exited() { ! grep -qs '^State:\s*[^Z[:space:]]' "/proc/$1/status"; }

# The loser of a race finds the device gone, which is no fault.
delete_link() { rdma link delete myna_b || within "$DEADLINE" removed; }
delete_netdev() { on b ip link delete veth_b && within "$DEADLINE" removed; }
removed() { [ ! -e /sys/class/infiniband/myna_b ]; }

# A mapped doorbell page holds the module, so this succeeds only after the programs.
unload_nic() { within "$DEADLINE" rmmod myna_nic; }

# race SERVER_HOST ACTION...: start every action at once, against host b.
race() {
	local action pids=() pid

	two_hosts a myna b myna
	[[ $* == *unload* ]] || watch_events b
	start_traffic "$1" b -q 4
	for action in "${@:2}"; do
		$action &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		within "$DEADLINE" ended "$pid"
		wait "$pid"
	done
	[[ $* != *delete* || $* == *unload* ]] || within "$DEADLINE" event IBV_EVENT_DEVICE_FATAL

	# shellcheck disable=SC2046 # a list
	kill -KILL $(jobs -p) 2>/dev/null || true
	wait
	[ ! -d /sys/module/myna_nic ] || rmmod myna_nic
	rmmod myna_ib
	nothing_left
}

scenario "kill -9" race a kill_programs
scenario "rdma link delete" race a delete_link
scenario "netdev removal" race a delete_netdev
scenario "all three at once, and rmmod" race a kill_programs delete_link delete_netdev unload_nic
if [ "$KERNEL" != debug ]; then
	scenario "kill -9 and rdma link delete, local_copy" race b kill_programs delete_link
	scenario "kill -9 and netdev removal" race a kill_programs delete_netdev
	scenario "kill -9 and rmmod" race a kill_programs unload_nic
	scenario "rdma link delete and netdev removal, local_copy" race b delete_link delete_netdev
fi
finish
