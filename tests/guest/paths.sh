#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Slow, long and divided paths, judged by data and counters. paths-wide.sh has the rates.
# shellcheck source=tests/guest/lib-paths.sh
. "$(dirname "$0")/lib-paths.sh"

# tagged CASE: its packets leave a's VLAN with the service level 5.
tagged() {
	local pid

	spawn a timeout "$LIMIT" tcpdump -Z root -nec 1 -Q out -i veth_a \
		'vlan 7 and udp port 4791' >"$WORK/tag" 2>"$WORK/tcpdump"
	pid=$!
	within "$LIMIT" grep -qs listening "$WORK/tcpdump"
	path a b "$1"
	wait $pid
	rm "$WORK/tcpdump"
	says 'vlan 7, p 5,' cat "$WORK/tag"
}

vlan() {
	on "$1" ip link add "vlan$2" link "veth_$1" up type vlan id "$2"
	address "$1" "vlan$2" "$3/24"
	within "$LIMIT" gid_index "$1"
}

service_level() {
	vlan a 7 10.0.7.1
	vlan b 7 10.0.7.2
	tagged path.service_level/rc
	tagged path.service_level/ud
	tagged path.service_level/dc
}

# Host b has the address 10.0.8.2 on VLAN 8, and a sends to it on VLAN 9, with or without a
# GID for it there.
other_vlan() {
	local mac

	vlan a 9 10.0.8.1
	on b ip link add vlan9 link veth_b up type vlan id 9
	vlan b 8 10.0.8.2
	mac=$(ip netns exec b cat /sys/class/net/veth_b/address)
	on a ip neighbour add 10.0.8.2 lladdr "$mac" dev vlan9
	on b ip neighbour add 10.0.8.1 lladdr "$mac" dev vlan8
	on b sysctl -qw net.ipv4.conf.{all,vlan9}.rp_filter=0
	path a b path.kept_out/{rc,ud,dc}

	# verbs-test takes the last GID with an address, which is to be VLAN 8's.
	on b ip address flush vlan8 scope global
	within "$LIMIT" refuses '' gid_index b
	address b vlan9 10.0.8.2/32
	within "$LIMIT" gid_index b
	address b vlan8 10.0.8.2/24
	on b ip neighbour replace 10.0.8.1 lladdr "$mac" dev vlan8
	within "$LIMIT" has_gid_twice b
	path a b path.kept_out/rc
}

has_gid_twice() { [ "$(ibv_devinfo -v -d "${DEV[$1]}" | grep -c ":${ADDR[$1]},")" = 2 ]; }

# A container has a macvlan above b's interface, and so a GID of b's adapter.
container() {
	local own=-emyna_b,10.0.0.3,inner foreign=-emyna_b,10.0.0.2,inner test=$TOP/build/verbs-test

	add_host inner
	on b ip link add mac link veth_b up netns inner type macvlan mode bridge
	address inner mac 10.0.0.3/24
	DEV[inner]=myna_b
	within "$LIMIT" gid_index inner
	"$test" "$(endpoint a)" $own path.service_level/{rc,ud,dc}
	"$test" $own "$(endpoint a)" path.service_level/{rc,ud,dc}
	"$test" $foreign "$(endpoint a)" path.foreign_gid/{rc,ud,dc}
	"$test" "$(endpoint a)" $foreign path.kept_out/{rc,ud,dc}
}

# Packets for an address that nobody has wait for seconds, and would fill the adapter's share.
absent_neighbour() {
	on a ip address add 10.0.1.1/24 dev veth_a
	on a sysctl -qw net.ipv4.neigh.veth_a.retrans_time_ms=60000
	path a b path.absent_neighbour/ud
}

no_cgroup() {
	local tree=$WORK/cgroup

	mkdir "$tree"
	mount -t cgroup2 none "$tree"
	mkdir "$tree/caller"
	cable c eth c unused
	(echo $BASHPID >"$tree/caller/cgroup.procs" && address c eth 10.0.0.1/24 &&
		on c rdma link add myna_c type myna netdev eth)
	on c ss -Huan --cgroup 'sport = :4791' >"$WORK/sockets"
	rmdir "$tree/caller"
	umount "$tree"
	same cgroup:/ "$(grep -o 'cgroup:\S*' "$WORK/sockets" | sort -u)"
}

# rxe stands in for a NIC's own RoCE. Outside the first namespace, it leaves the port free.
rival() {
	cable d eth d unused
	on d rdma link add rxe_d type rxe netdev eth
	dmesg -C
	on d rdma link add myna_d type myna netdev eth
	logged 'eth has RoCE of its own \(rxe_d\)'
	refuses 'PROBLEM +myna_d: eth has RoCE of its own \(rxe_d\)' \
		ip netns exec d "$TOP/build/myna" doctor
	dmesg -C
	on d rdma link add myna_e type myna netdev unused
	same '' "$(dmesg | grep 'RoCE of its own' || true)"
}

little_per_cpu() {
	local size

	size=$(objdump -h "$MYNA_MODULES/myna_nic.ko" | awk '$2 == ".data..percpu" { print $3 }')
	holds "0x$size < 1024"
}

must two_hosts a myna b myna
must in_order a veth_a
must in_order b veth_b
check "a long UC SEND passes tbf" long_send a b tbf
check "READs repeat only what is lost" repaired a b 1 reads/rc
check "at a round trip of 50 ms, READs are not sent twice" far a b 1 reads/rc 50
must unshape a b
check "a neighbour that is down holds up no other" absent_neighbour
check "the service level is the VLAN priority" service_level
check "no packet reaches a QP from another VLAN" other_vlan
check "a container keeps to its own GIDs" container
check "the sockets are in no caller's cgroup" no_cgroup
check "myna_nic takes little static per-CPU memory" little_per_cpu
cleanup

must two_hosts root rxe b myna
check "rxe's long READs do not flood fq_codel" served root b fq_codel 1
check "attaching and doctor point out another RoCE device" rival
finish
