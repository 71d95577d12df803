#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A myna-card fails under myna_ib: programs hear of it, and kernel consumers get their flushes.
# guest: --card-option --no-vendor-commands --card-option --device-memory
# shellcheck source=tests/guest/lib-pci.sh
. "$(dirname "$0")/lib-pci.sh"

ktest=/sys/kernel/debug/myna_ktest
function=$(card_function)

# fatal_after COMMAND...: a program with a QP gets DEVICE_FATAL, and can then be ended.
fatal_after() {
	local start holder

	rm -f "$WORK"/{query,seconds}
	spawn root "$TOP/build/verbs-test" "$(endpoint root)" -s -t 200 >"$WORK/query"
	holder=$!
	within "$LIMIT" grep -qs '}}' "$WORK/query"
	watch_events root
	start=$SECONDS
	"$@" &
	within "$LIMIT" event IBV_EVENT_DEVICE_FATAL
	echo "$((SECONDS - start))" >"$WORK/seconds"
	wait $!
	kill $holder
	wait $holder || true
}

say_seconds() { [ ! -e "$WORK/seconds" ] || echo "# DEVICE_FATAL came after $(<"$WORK/seconds") s"; }

# bus_master 0|1: without it the card cannot fetch a command, though its health looks good.
bus_master() {
	# shellcheck disable=SC2059 # the format is a byte: memory space, and that bit
	printf "\\$((2 + 4 * $1))" | dd of="$function/config" bs=1 seek=4 conv=notrunc status=none
}

# The reply comes after myna_ib has given up, and before mlx5_core would.
delay_a_command() {
	echo 2 >/sys/module/myna_mlx5/parameters/command_timeout
	bus_master 0
	rdma resource show qp link myna0/1 &
	within "$LIMIT" logged 'no reply for 2 s'
	bus_master 1
	wait $!
}

reset_function() { echo 1 >"$function/reset"; }

unbind() { echo "${function##*/}" >/sys/bus/pci/drivers/mlx5_core/unbind; }

rebind() { echo "${function##*/}" >/sys/bus/pci/drivers/mlx5_core/bind; }

has_netdev() { [ -n "$(ls "$function/net" 2>/dev/null)" ]; }

# The failed device, whose port stays down, may not have gone yet.
is_back() { has_netdev && load_mlx5 && grep -qs ACTIVE /sys/class/infiniband/myna0/ports/1/state; }

works() {
	within 90 is_back
	name_host root myna_ib
	pingpong root root ibv_rc_pingpong -n 20 -c
}

works_after_reload() {
	undrive
	drive myna_ib
	works
}

# flushes CASE FAULT...: the ktest case gets its requests back, and mlx5_core recovers.
flushes() {
	local before

	before=$(dmesg | grep -c 'health recovery succeeded' || true)
	echo "card0 $(gid_index root)" >"$ktest/cases/$1" &
	within "$LIMIT" grep -q Y "$ktest/awaiting_fatal"
	"${@:2}"
	wait $!
	within 90 recoveries_exceed "$before"
}

recoveries_exceed() { [ "$(dmesg | grep -c 'health recovery succeeded')" -gt "$1" ]; }

must pci_host root myna_ib
must insmod "$MYNA_MODULES/myna_ktest.ko"
check "a failed health check gives DEVICE_FATAL, and kernel requests are flushed" \
	fatal_after flushes fatal_softirq card_fault 1
say_seconds
must rmmod myna_ktest
check "myna_ib comes back with mlx5_core's recovery" works

check "unbinding mlx5_core gives DEVICE_FATAL" fatal_after unbind
say_seconds
must rebind
check "myna_ib comes back with mlx5_core" works

check "a function reset gives DEVICE_FATAL" fatal_after reset_function
say_seconds
check "myna_ib comes back after the reset" works

check "a command with no reply in time gives DEVICE_FATAL" fatal_after delay_a_command
say_seconds
check "the function has not been reset" says 'UP' ip -br link show card0
check "myna_ib works when it is loaded again" works_after_reload
finish_pci
