#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Data crosses networks as people have them, also while they change.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

# attach HOST IF ADDRESS [LOWER_IF]: the adapter sits on LOWER_IF, if one is given.
attach() {
	on "$1" ip link set "$2" up
	address "$1" "$2" "$3"
	adapter "$1" myna "${4:-$2}"
}

# ip6 PREFIX [link_local]
ip6() {
	cable a eth b eth
	attach a eth "$1::1/64"
	attach b eth "$1::2/64"
	SCOPE=${2:-} compare_data a b
}

# The interface takes longer to check its address than rdma_cm waits for a neighbour.
slow_dad() {
	local host

	for host in a b; do
		add_host $host
		on $host sh -c 'echo 5 >/proc/sys/net/ipv6/conf/default/dad_transmits'
	done
	ip6 fd00
}

every_gid() {
	local host n=0 suffix

	cable a eth b eth
	for host in a b; do
		n=$((n + 1))
		address $host eth "10.0.1.$n/24"
		address $host eth "fd00::$n/64"
		attach $host eth "10.0.0.$n/24"
	done
	same 4 "$(ibv_devinfo -v -d myna_a | grep -c 'RoCE v2')"
	for suffix in ::ffff:10.0.0. ::ffff:10.0.1. fd00:: fe80::; do
		pair a ibv_rc_pingpong -n 5 -c -d myna_a -g "$(gid_like a $suffix)" -- \
			b ibv_rc_pingpong -n 5 -c -d myna_b -g "$(gid_like b $suffix)" "${ADDR[a]}"
	done
}

# gid_like HOST PREFIX: the index of the first GID that starts so.
gid_like() { ibv_devinfo -v -d "${DEV[$1]}" | sed -n "s/.*GID\[ *\([0-9]*\)\]:\s*$2.*/\1/p" | sed 1q; }

vlan() {
	cable a eth b eth
	on a ip link add eth.7 link eth type vlan id 7
	on b ip link add eth.7 link eth type vlan id 7
	attach a eth.7 10.0.0.1/24 eth
	attach b eth.7 10.0.0.2/24 eth
	compare_data a b
}

# enslave HOST MASTER IF...
enslave() {
	local port

	for port in "${@:3}"; do
		on "$1" ip link set "$port" down
		on "$1" ip link set "$port" master "$2"
		on "$1" ip link set "$port" up
	done
	on "$1" ip link set "$2" up
}

# switch HOST...: cable each host's "eth" to a bridge in the host "switch".
switch() {
	local host

	add_host switch
	on switch ip link add br0 type bridge
	for host; do
		cable "$host" eth switch "to_$host"
		enslave switch br0 "to_$host"
	done
}

bond() {
	switch a b
	cable a spare switch to_spare
	enslave switch br0 to_spare
	modprobe bonding max_bonds=0
	on a ip link add bond0 type bond mode active-backup miimon 50
	enslave a bond0 eth spare
	attach a bond0 10.0.0.1/24
	attach b eth 10.0.0.2/24
	compare_data a b
	start_traffic a b -u 19
	on switch ip link set to_a down
	within "$LIMIT" says 'active_slave spare' on a ip -d link show bond0
	flows b
	stop_traffic
	compare_data a b
	watch_events a
	on switch ip link set to_spare down
	within "$LIMIT" event IBV_EVENT_PORT_ERR
}

bridge_device() {
	switch a
	attach a eth 10.0.0.1/24
	attach switch br0 10.0.0.2/24
	compare_data a switch
}

routed() {
	# rdma_cm ignores the namespace of a neighbour update, and would take the router's
	# for its own if their interfaces had the same index.
	cable router unused0 router unused1
	cable a eth router to_a
	cable b eth router to_b
	address router to_a 10.0.1.254/24
	address router to_b 10.0.2.254/24
	on router sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
	attach a eth 10.0.1.1/24
	attach b eth 10.0.2.1/24
	on a ip route add default via 10.0.1.254
	on b ip route add default via 10.0.2.254
	compare_data a b
}

macvlan() {
	local host n=0

	cable root lower root unused
	for host in a b; do
		add_host $host
		ip link add mac link lower netns $host type macvlan mode bridge
		attach $host mac "10.0.0.$((++n))/24"
	done
	compare_data a b
}

has_gid() { gid_index "$1" "$2" >/dev/null; }
lacks_gid() { ! has_gid "$@"; }

# ib_core offers a macvlan's addresses to the adapter below it too, and rdma_cm prefers that.
# stacked early|late: when the macvlan gets its own adapter.
stacked() {
	cable host lower b eth
	attach host lower 10.0.0.3/24
	attach b eth 10.0.0.2/24
	add_host a
	on host ip link add mac link lower up netns a type macvlan mode bridge
	[ "$1" = late ] || on a rdma link add myna_a type myna netdev mac
	address a mac 10.0.0.1/24
	if [ "$1" = late ]; then
		within "$LIMIT" has_gid host 10.0.0.1
		on a rdma link add myna_a type myna netdev mac
	fi
	DEV[a]=myna_a
	within "$LIMIT" has_gid a 10.0.0.1
	lacks_gid host 10.0.0.1
	compare_data a b
	compare_data b a
	pingpong a b ibv_rc_pingpong -n 5 -c
	compare_data host b

	rdma link delete myna_a
	within "$LIMIT" has_gid host 10.0.0.1
	compare_data a b
}

# They share a MAC address, and ib_cm takes equal GUIDs and QP numbers for one connection.
ipvlans() {
	local host n=0

	cable host lower c eth
	attach c eth 10.0.0.3/24
	for host in a b; do
		add_host $host
		on host ip link add ipv link lower netns $host type ipvlan mode l2
		attach $host ipv "10.0.0.$((++n))/24"
	done
	on host ip link add lower.7 link lower type vlan id 7
	on host ip link add ipv7 link lower.7 type ipvlan
	on host rdma link add myna_d type myna netdev ipv7
	same 3 "$(sort -u /sys/class/infiniband/myna_[abd]/node_guid | wc -l)"
	compare_data c a
	compare_data c b
}

# Host a has b's address too, in another VRF, whose adapter must get nothing.
vrfs() {
	local vrf table=10

	cable a red0 b eth
	cable a blue0 a unused
	on a sysctl -qw net.ipv4.udp_l3mdev_accept=1
	for vrf in red blue; do
		on a ip link add $vrf type vrf table $((++table))
		enslave a $vrf ${vrf}0
	done
	address a blue0 10.0.0.2/24
	adapter a myna blue0 blue_a
	attach a red0 10.0.0.1/24
	attach b eth 10.0.0.2/24
	"$TOP/build/verbs-test" "$(endpoint a)" "$(endpoint b)" data.both_ways/rc data.sizes/ud
	"$TOP/build/verbs-test" "$(endpoint b)" "$(endpoint a)" ud.multicast/ud
	says ' rx_packets 0 .* drop_unknown_qp 0 ' rdma statistic show link blue_a/1
	param local_copy 0
	"$TOP/build/verbs-test" "$(endpoint a)" data.both_ways/rc

	on a sysctl -qw net.ipv4.udp_l3mdev_accept=0
	refuses 'PROBLEM +myna_a: red0 is in a VRF' ip netns exec a "$TOP/build/myna" doctor
}

# With XPS each CPU has a queue of its own, and a flow that used two would overtake itself.
one_queue() {
	local cpu

	add_host a
	add_host b
	ip link add eth netns b numtxqueues 2 up type veth peer eth netns a
	attach a eth 10.0.0.1/24
	attach b eth 10.0.0.2/24
	on b tc qdisc add dev eth root mq
	ip netns exec b sh -c 'cd /sys/class/net/eth/queues; echo 1 >tx-0/xps_cpus; echo 2 >tx-1/xps_cpus'
	start_traffic a b -u 18
	for cpu in 0 1; do
		taskset -p -c $cpu "$client"
		flows b
		flows b
	done
	stop_traffic
	# Set-up sends a few small packets too.
	same 1 "$(on b tc -s class show dev eth | grep -cE 'Sent [0-9]{6,} bytes')"
}

two_adapters() {
	two_hosts a myna b myna
	compare_data a b
	cable a second c eth
	attach c eth 10.0.1.2/24
	address a second 10.0.1.1/24
	adapter a myna second second_a
	compare_data a c
	ADDR[a]=10.0.0.1
	compare_data a b
}

# RoCE's cable loses everything; the programs meet over a second one.
isolated() {
	local gid_a gid_b

	two_hosts a myna b myna
	pingpong a b ibv_rc_pingpong -n 1
	gid_a=$(gid_index a) gid_b=$(gid_index b)
	cable a side b side
	address a side 10.0.1.1/24
	address b side 10.0.1.2/24
	on b tc qdisc add dev veth_b root netem loss 100%
	refuses 'retry counter exceeded' pair a ibv_rc_pingpong -n 1 -d myna_a -g "$gid_a" -- \
		b ibv_rc_pingpong -n 1 -d myna_b -g "$gid_b" "${ADDR[a]}"
}

# headers ADDRESS_PREFIX LENGTH PATTERN: the core takes the hop limit from the route.
headers() {
	cable a eth b eth
	attach a eth "${1}1/$2"
	attach b eth "${1}2/$2"
	on b ip route add "${1}1" dev eth hoplimit 9
	capture b "$WORK/pcap"
	cm_pair a b ucmatose -S 777 -t 96
	within "$LIMIT" says "$3" tcpdump -nvr "$WORK/pcap" "src ${1}2 and greater 800"
	stop_capture
}

# checksums GSO TEST: a receiver's GRO keeps packets in order only if all have one, or none.
checksums() {
	two_hosts a myna b myna
	param gso "$1"
	capture b "$WORK/pcap"
	compare_data a b
	stop_capture
	says UDP tcpdump -nr "$WORK/pcap" -c 1 "udp[6:2] $2"
	same '' "$(tcpdump -nr "$WORK/pcap" "not udp[6:2] $2")"
}

# The queue is the switch's, so that senders learn of a drop only from the network.
incast() {
	local n pids=() write=(timeout 100 ib_write_bw -F -x 1 -n 24 -t 4)

	switch sink s{1..8}
	attach sink eth 10.0.0.100/24
	for n in {1..8}; do
		attach "s$n" eth "10.0.0.$n/24"
		spawn sink "${write[@]}" -d myna_sink -p $((7000 + n))
		pids+=($!)
		within "$LIMIT" on sink grep -q ":$(printf %X $((7000 + n))) 0*:0000 0A" \
			/proc/net/tcp /proc/net/tcp6
	done
	on switch tc qdisc add dev to_sink root tbf rate 20mbit burst 16k limit 64k
	for n in {1..8}; do
		spawn "s$n" "${write[@]}" -d "myna_s$n" -p $((7000 + n)) 10.0.0.100
		pids+=($!)
	done
	for n in "${pids[@]}"; do
		wait "$n"
	done
	says 'dropped [1-9]' on switch tc -s qdisc show dev to_sink
}

port_shows() { says "$1" ibv_devinfo -d myna_a >/dev/null; }

carrier() {
	two_hosts a myna b myna
	watch_events a
	start_traffic a b -u 19
	on b ip link set veth_b down
	within "$LIMIT" event IBV_EVENT_PORT_ERR
	port_shows PORT_DOWN
	on b ip link set veth_b up
	within "$LIMIT" event IBV_EVENT_PORT_ACTIVE
	port_shows PORT_ACTIVE
	flows b
	stop_traffic
	compare_data a b
}

mtu_and_addresses() {
	two_hosts a myna b myna
	watch_events a
	start_traffic a b -u 18
	on a ip link set veth_a mtu 9000
	on b ip link set veth_b mtu 9000
	within "$LIMIT" port_shows 'active_mtu:\s+4096'
	address a veth_a 10.0.0.11/24
	within "$LIMIT" event IBV_EVENT_GID_CHANGE
	flows b
	stop_traffic
	compare_data a b
}

# ib_core deletes an interface's GIDs, and adds them again under other indices.
new_mac() { on "$1" ip link set "${NETDEV[$1]}" address 02:00:00:00:00:01; }

same_address_again() {
	on "$1" ip address flush "${NETDEV[$1]}" scope global
	address "$1" "${NETDEV[$1]}" "${ADDR[$1]}/24"
}

# gid_returns ACTION HOST [OPTION]...
gid_returns() {
	two_hosts a myna b myna
	on "$2" sysctl -qw "net.ipv4.conf.${NETDEV[$2]}.arp_notify=1"
	start_traffic a b -u 19 "${@:3}"
	watch_events "$2"
	"$1" "$2"
	within "$LIMIT" event IBV_EVENT_GID_CHANGE
	flows b
	stop_traffic
}

# Status 12 is IBV_WC_RETRY_EXC_ERR.
# traffic_fails [STATUS]: by default, for want of an answer.
traffic_fails() {
	within "$LIMIT" ended "$client"
	says "Failed status ${1:-12}:" cat "$WORK/client"
	stop_traffic
}

# Packets of the old size no longer fit, so the QP must fail rather than hang.
mtu_shrinks() {
	two_hosts a myna b myna 9000
	start_traffic a b -u 16
	on a ip link set veth_a mtu 1500
	on b ip link set veth_b mtu 1500
	traffic_fails 1
	port_shows 'active_mtu:\s+1024'
	compare_data a b
}

moved() {
	two_hosts a myna b myna
	add_host c
	start_traffic a b -u 16
	on b ip link set veth_b netns c
	traffic_fails
	DEV[c]=myna_b
	on c ip link set veth_b up
	address c veth_b 10.0.0.3/24
	within "$LIMIT" gid_index c
	compare_data a c
}

scenario "IPv6" ip6 fd00
scenario "IPv6 link-local" ip6 fe80 link_local
scenario "IPv6 with slow duplicate address detection" slow_dad
scenario "every GID in the table" every_gid
scenario "a VLAN" vlan
scenario "a bond that fails over" bond
scenario "a bridge" bridge_device
scenario "a routed hop" routed
scenario "macvlans in their own namespaces" macvlan
scenario "a macvlan has an adapter of its own, above its host's" stacked early
name="it gets that adapter after its address"
if modprobe ib_core && grep -q ' roce_del_all_netdev_gids' /proc/kallsyms; then
	scenario "$name" stacked late
else
	skip "$name" "this kernel lets no driver delete a GID"
fi
scenario "ipvlans of one interface" ipvlans
scenario "VRFs with the same address" vrfs
scenario "a QP keeps to one transmit queue" one_queue
scenario "two adapters on one host" two_adapters
scenario "local_copy does not join namespaces that the network parts" isolated
scenario "IPv4 carries the traffic class and hop limit" headers 10.0.0. 24 'tos 0x6[0-3].*ttl 9,'
scenario "IPv6 carries them and the flow label" headers fd00:: 64 'class 0x6[0-3], flowlabel 0x.*hlim 9,'
scenario "with batching, every packet has a UDP checksum" checksums 1 '!= 0'
scenario "without, none has" checksums 0 '= 0'
scenario "eight hosts write into one slow link, and none fails" incast
scenario "carrier goes and returns under traffic" carrier
scenario "the MTU grows and an address is added under traffic" mtu_and_addresses
scenario "RC outlives the removal and return of its address" gid_returns same_address_again b
scenario "a DCI outlives a change of MAC address" gid_returns new_mac b -c DC
scenario "a DCT outlives a change of MAC address" gid_returns new_mac a -c DC
scenario "the MTU shrinks under traffic" mtu_shrinks
scenario "the adapter follows its netdev to another namespace under traffic" moved
finish
