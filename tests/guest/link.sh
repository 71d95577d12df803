#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Attaching, refusing and detaching adapters, and unloading the modules.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

devinfo() {
	local line

	two_hosts a myna b myna
	ibv_devinfo -v -d myna_a | tee "$WORK/info"
	for line in 'vendor_id:\s+0x02c9' 'vendor_part_id:\s+4119' 'board_id:.*(myna|MYNA)' \
		'state:\s+PORT_ACTIVE' 'link_layer:\s+Ethernet' 'active_mtu:\s+1024' \
		'atomic_cap:\s+ATOMIC_(HCA|GLOB)' '::ffff:10.0.0.1, RoCE v2'; do
		grep -qE "$line" "$WORK/info" || same "$line" 'no such line'
	done
	says myna cat /sys/class/infiniband/myna_a/node_desc
	says 'state ACTIVE.*netdev veth_a' on a rdma link show myna_a/1
}

devices() { find /sys/class/infiniband /sys/bus/auxiliary/devices -mindepth 1 | sort; }

# refused ERROR LOG_LINE ARGUMENT...: "rdma link add" fails, says why and adds nothing.
refused() {
	local before

	before=$(devices)
	dmesg -C
	refuses "$1" rdma link add "${@:3}"
	[ -z "$2" ] || says "$2" dmesg
	within 5 devices_are "$before"
}

devices_are() { [ "$1" = "$(devices)" ]; }

bad_links() {
	load_myna
	cable root veth0 root veth1
	refused 'No such device' '' x type myna netdev nosuch
	modprobe tun
	ip tuntap add tun0 mode tun
	refused 'error: ' 'myna.*tun0.*Ethernet' x type myna netdev tun0
	ip link add veth0.7 link veth0 type vlan id 7
	refused 'error: ' 'myna.*veth0.7 is a VLAN' x type myna netdev veth0.7
	rdma link add myna0 type myna netdev veth0
	refused 'File exists' 'myna.*veth0' x type myna netdev veth0
	refused 'error: ' '' myna0 type myna netdev veth1
	rdma link add myna1 type myna netdev veth1
}

on_loopback() {
	ip link set lo up
	NETDEV[root]=lo ADDR[root]=127.0.0.1
	adapter root myna
	for copy in 1 0; do
		param local_copy $copy
		pingpong root root ibv_rc_pingpong -n 10 -c
		pingpong root root ibv_ud_pingpong -n 10 -c
	done
	logged 'rdma_cm cannot use lo.*dummy'
	says 'rdma_cm cannot use lo' build/myna doctor
	rdma link delete "${DEV[root]}"

	ip link add stand_in up type dummy
	address root stand_in 10.0.0.1/24
	adapter root myna
	compare_data root root
}

port_taken() {
	load_myna
	load_rxe
	cable root veth0 root veth1
	rdma link add rxe0 type rxe netdev veth1
	refused 'Address already in use' 'myna.*4791' myna0 type myna netdev veth0
	rdma link delete rxe0
	rmmod rdma_rxe
	rdma link add myna0 type myna netdev veth0
}

port_unshared() {
	load_myna
	cable root veth0 root veth1
	rdma link add myna0 type myna netdev veth0
	refuses 'Address already in use' python3 -c 'import socket as s
udp = s.socket(s.AF_INET, s.SOCK_DGRAM)
udp.setsockopt(s.SOL_SOCKET, s.SO_REUSEPORT, 1)
udp.bind(("", 4791))'
}

port_free() { ! grep -qs ':12B7 ' /proc/net/udp /proc/net/udp6; }

port_released() {
	load_myna
	cable root veth0 root veth1
	port_free
	rdma link add myna0 type myna netdev veth0
	says ':12B7 ' cat /proc/net/udp /proc/net/udp6
	rdma link delete myna0
	within 5 port_free
	load_rxe
	rdma link add rxe0 type rxe netdev veth0
}

load_with_netdev() {
	cable root veth0 root veth1
	refuses 'No such device' load_myna netdev=nosuch
	load_myna netdev=veth0
	says 'netdev veth0' rdma link show
}

# unload_attached MODULE...: the order must not matter, and adapters are still attached.
unload_attached() {
	two_hosts a myna b myna
	compare_data a b
	perftest a a ib_write_bw -n 10
	rmmod "$@"
	nothing_left
}

# Both drivers have mlx5's id, so neither may take the other's leaving for its own.
beside_mlx5() {
	modprobe mlx5_ib
	two_hosts a myna b myna
	compare_data a b
	start_traffic a b -u 18
	rmmod mlx5_ib
	flows b
	stop_traffic

	modprobe mlx5_ib
	compare_data a b
	perftest a b ib_write_bw -n 10 -c DC
	unload_myna
	says '^mlx5_ib .* Live' cat /proc/modules
	rmmod mlx5_ib mlx5_core
	nothing_left
}

scenario "ibv_devinfo describes the adapter" devinfo
scenario "a missing, unsuitable or taken netdev, and a taken name, are refused" bad_links
scenario "an adapter works on lo, and says that rdma_cm needs a dummy interface" on_loopback
scenario "UDP 4791 taken by rxe is refused, with the reason" port_taken
scenario "not even root can share UDP 4791" port_unshared
scenario "UDP 4791 is held only while a link exists" port_released
scenario "myna_nic netdev= attaches at load" load_with_netdev
scenario "rmmod myna_nic myna_ib leaves nothing" unload_attached myna_nic myna_ib
scenario "rmmod myna_ib myna_nic leaves nothing" unload_attached myna_ib myna_nic
name="mlx5_ib loads and unloads, before and after myna"
if modinfo mlx5_ib &>/dev/null; then
	scenario "$name" beside_mlx5
else
	skip "$name" "this kernel has no mlx5_ib"
fi
finish
