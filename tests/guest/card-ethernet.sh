#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# myna-card's Ethernet port under mlx5's netdev, and what tshark makes of its frames.
# guest: --guests 2 --no-myna --memory 1024 --card-option --pcap=card.pcap
# shellcheck source=tests/guest/lib-card.sh
. "$(dirname "$0")/lib-card.sh"

both() { "$@" && on peer "$@"; }

# fields FILTER FIELD...: from the frames so far, with tshark checking each checksum.
fields() {
	# shellcheck disable=SC2046 # to split it
	tshark -nr "$OUT/card.pcap" -o ip.check_checksum:TRUE -o tcp.check_checksum:TRUE \
		-o udp.check_checksum:TRUE -o tcp.desegment_tcp_streams:FALSE -Y "$1" -T fields \
		$(printf -- '-e %s ' "${@:2}") 2>/dev/null | sort -u
}

ipv6() {
	address root card0 fd00::1/64
	address peer card0 fd00::2/64
	reaches fd00::2
	grows root tx_tso_packets tcp_transfer fd00::2 1
}

# The receiver's stack would find a wrong sum, and say so.
receive_checksums() {
	grows peer rx_csum_complete tcp_transfer 10.0.0.2 1
	same '' "$(on peer dmesg | grep 'hw csum failure')"
}

without_offloads() {
	both ethtool -K card0 rx off tx off sg off rxvlan off txvlan off
	tcp_transfer 10.0.0.2 1
	[ ! -e /sys/class/net/vlan7 ] || tcp_transfer 10.0.7.2 1
	both ethtool -K card0 rx on tx on sg on tso on rxvlan on txvlan on
}

# One send() of 4000 bytes, which the card cuts into datagrams of 1000
udp_segments() {
	grows root tx_tso_packets python3 -c 'if 1:
		from socket import *
		s = socket(AF_INET, SOCK_DGRAM)
		s.setsockopt(SOL_UDP, 103, 1000)
		s.sendto(bytes(4000), ("10.0.0.2", 5002))'
	same 4 "$(fields 'udp.dstport == 5002 && udp.length == 1008 && !icmp' frame.number | wc -l)"
}

# add_vlan ID PROTOCOL
add_vlan() {
	both ip link add link card0 name "vlan$1" up type vlan protocol "$2" id "$1"
	ip address add "10.0.$1.1/24" dev "vlan$1"
	on peer ip address add "10.0.$1.2/24" dev "vlan$1"
}

vlan() {
	add_vlan 7 802.1q
	grows root tx_added_vlan_packets grows peer rx_removed_vlan_packets tcp_transfer 10.0.7.2 1
	same 7 "$(fields 'ip.dst == 10.0.7.2' vlan.id)"
}

service_vlan() {
	add_vlan 8 802.1ad
	tcp_transfer 10.0.8.2 1
	same 8 "$(fields 'ip.dst == 10.0.8.2' ieee8021ad.id)"
}

jumbo() {
	ip link set card0 mtu 9000
	grows peer rx_oversize_pkts_phy refuses '100% packet loss' \
		busybox ping -c 1 -W 1 -s 8900 10.0.0.2
	on peer ip link set card0 mtu 9000
	reaches 10.0.0.2 -s 8900
	tcp_transfer 10.0.0.2 1
	says '^9014$' fields tcp frame.len
	both ip link set card0 mtu 1500
}

# The peer's flow tables drop a group's frames until its kernel joins.
multicast() {
	local ping=(busybox ping -c 2 -A -W 1 -I card0 239.1.2.3) before

	on peer sysctl -qw net.ipv4.icmp_echo_ignore_broadcasts=0
	before=$(statistic peer rx_packets)
	refuses '100% packet loss' busybox ping -c 20 -i 0.01 -W 1 -I card0 239.1.2.3
	[ $(($(statistic peer rx_packets) - before)) -lt 20 ]
	on peer ip address add 239.1.2.3/32 dev card0 autojoin
	within "$LIMIT" says 'from 10.0.0.2' "${ping[@]}"
}

new_address() {
	on peer ip link set card0 address 02:00:00:00:00:99
	ip neigh flush dev card0
	reaches 10.0.0.2
	says 02:00:00:00:00:99 ip neigh show 10.0.0.2
}

# Datagrams from 32 ports must reach both of the peer's queues.
spreads() {
	grows peer rx0_packets grows peer rx1_packets \
		bash -c 'for _ in {1..32}; do echo >/dev/udp/10.0.0.2/5003; done'
}

flap() {
	on peer ip link set card0 down
	refuses '100% packet loss' busybox ping -c 1 -W 1 10.0.0.2
	on peer ip link set card0 up
	within "$LIMIT" reaches 10.0.0.2
}

# 1 is tshark's "good".
checksums() {
	same 1 "$(fields 'ip && !icmp' ip.checksum.status)"
	same 1 "$(fields tcp tcp.checksum.status)"
	same 1 "$(fields 'udp.dstport in {5002, 5003} && !icmp' udp.checksum.status)"
	same '' "$(fields 'frame.len < 60' frame.number)"
}

must two_cards
check "ARP and ping" reaches 10.0.0.2
check "TCP, segmented by the card" grows root tx_tso_packets tcp_transfer 10.0.0.2 1
check "TCP, summed by the receiving card" receive_checksums
check "IPv6: neighbour discovery, ping and TCP" ipv6
check "UDP, segmented by the card" udp_segments
check "an 802.1Q VLAN, tagged and stripped by the cards" vlan
check "TCP with the offloads off" without_offloads
check "jumbo frames pass only where the MTU allows" jumbo
check "multicast passes only once the group is joined" multicast
check "flows spread over the receive queues" spreads
check "a changed MAC address" new_address
check "a port that is down takes nothing, and comes back" flap
check "tshark finds every checksum good" checksums
check "mlx5 has logged no warning" no_complaints
# Last, as mlx5 warns on any card that this ends its stripping of 802.1Q tags.
check "an 802.1ad VLAN" service_vlan
finish
