#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What stock tools find in sysfs, names that change, and the manual's recipes for containers.
# The exclusive mode is refused while any other namespace exists. Suites that cut a link leave
# TCP connections that keep theirs alive for minutes, so this suite has a boot of its own.
# guest: --memory 1024
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

device=/sys/class/infiniband/myna_root
port=$device/ports/1
faults=/sys/kernel/debug/myna

# grows_by FILE LEAST MOST COMMAND...
grows_by() {
	local before grown

	before=$(<"$1")
	"${@:4}" || return
	grown=$(($(<"$1") - before))
	[[ $grown -ge $2 && $grown -le $3 ]] || { echo "$1 grew by $grown" && false; }
}

# counts COUNTER LEAST MOST SERVER_HOST CLIENT_HOST PROGRAM: for 10 messages. Packets that are
# sent twice count twice, so a run in which the veth has reordered some is made again.
counts() { within "$LIMIT" grows_by "$port/counters/$1" "$2" "$3" perftest "${@:4}" -n 10; }

# 10 messages of 64 KiB are 163,840 words, or 640 packets, and some headers.
port_counters() {
	counts port_xmit_data 163840 175000 b root ib_write_bw
	counts port_rcv_data 163840 175000 b root ib_read_bw
	counts unicast_rcv_packets 640 700 root b ib_write_bw
}

# The port's counters take in direct copies, and QPs that have a counter set of their own.
whole_port() {
	rdma statistic qp set link myna_root/1 auto type on
	grows_by $port/counters/port_xmit_data 163840 163840 perftest root root ib_write_bw -n 10
	rdma statistic qp set link myna_root/1 auto off
}

flap() { ip link set veth_root down && ip link set veth_root up && within 10 gid_index root; }

perftest_reports() {
	says 'hw_counters/out_of_buffer=0' perftest b root ib_write_bw -n 10 \
		-W counters/port_xmit_data,hw_counters/out_of_buffer
}

# A sender with no receive to go to draws RNR NAKs.
mlx5_names() {
	"$TOP/build/verbs-test" "$(endpoint root)" "$(endpoint b)" error.rnr_recovers/rc
	[ "$(counter root rnr_nak_retry_err)" -gt 0 ]
	same "$(counter root rx_rnr_naks)" "$(counter root rnr_nak_retry_err)"
	same "$(counter b tx_rnr_naks)" "$(counter b out_of_buffer)"
}

registered_pages() {
	same 0 "$(<$device/reg_pages)"
	start_traffic b root
	[ "$(<$device/reg_pages)" -ge 32 ]
	stop_traffic
	within "$LIMIT" grep -qx 0 $device/reg_pages
}

parent() {
	same -1 "$(<$device/device/numa_node)"
	same "$(</sys/devices/system/cpu/online)" "$(<$device/device/local_cpulist)"
	same 0x020000 "$(<$device/device/class)"
	same 0 "$(<$device/fw_pages)"
}

node_exporter() {
	ip link set lo up
	spawn root prometheus-node-exporter --collector.disable-defaults --collector.infiniband \
		--web.listen-address 127.0.0.1:9100
	BY_TCP=1 within "$LIMIT" busybox wget -qO "$WORK/metrics" http://127.0.0.1:9100/metrics
	says '^node_scrape_collector_success.collector="infiniband". 1' cat "$WORK/metrics"
	says '^node_infiniband_port_data_transmitted_bytes_total.device="myna_root",port="1". [1-9]' \
		cat "$WORK/metrics"
}

ibstat_shows() {
	local line

	for line in 'CA type: myna' 'Hardware version: 0x0' 'State: Active' 'Link layer: Ethernet'; do
		says "$line" ibstat myna_root
	done
}

ndd() {
	spawn root rdma-ndd --foreground
	within "$LIMIT" grep -qx "$(hostname -s) myna_root" $device/node_desc
}

# The debugfs folder goes with the name, and a new adapter can have the old one.
renamed() {
	rdma dev set myna_root name mlx5_0
	cable root veth0 root veth1
	rdma link add myna_root type myna netdev veth0
	same 'mlx5_0 myna_b myna_root' "$(cd $faults && echo *)"
	echo 1 >$faults/myna_root/fatal
	within "$LIMIT" grep -q DOWN $port/state
	says ACTIVE cat /sys/class/infiniband/mlx5_0/ports/1/state
}

fatal_shows() {
	says 'state DOWN' rdma link show myna_root/1
	refuses 'myna_root: the adapter has had a fatal error' "$TOP/build/myna" doctor
	ip link set veth0 down
	ip link set veth0 up
	says DOWN cat $port/state
	rdma link delete myna_root
	same 'mlx5_0 myna_b' "$(cd $faults && echo *)"
}

joined() { [[ $(on "$1" ip maddress show dev "$2") == *239.1.1.1* ]]; }

# The group is joined on a VLAN that was there before the QP's attachment, and on a later one.
multicast_on_vlans() {
	local options=(-m 239.1.1.1 -C 10 -S 500) receiver

	two_hosts root myna b myna
	ip link add link veth_root name vlan7 up type vlan id 7
	on b ip link add link veth_b name vlan7 up type vlan id 7
	address root vlan7 10.0.7.1/24
	address b vlan7 10.0.7.2/24
	within "$LIMIT" gid_index root
	within "$LIMIT" gid_index b
	spawn root timeout "$LIMIT" stdbuf -oL mckey "${options[@]}" -b 10.0.7.1 >"$WORK/mckey"
	receiver=$!
	within "$LIMIT" grep -q joined "$WORK/mckey"
	ip link add link veth_root name vlan8 up type vlan id 8
	joined root vlan8
	grows_by $port/counters/multicast_rcv_packets 10 10 \
		on b timeout "$LIMIT" mckey "${options[@]}" -b 10.0.7.2 -s
	wait $receiver
	says 'data transfers complete' cat "$WORK/mckey"
	refuses '' joined root vlan8
}

# recipe NAME: run the block of usage.rst that follows the comment ".. recipe NAME".
recipe() {
	sed -n "/^\.\. recipe $1\$/,/^[A-Za-z]/s/^    //p" "$TOP/Documentation/usage.rst" |
		sed 's/eth0/lower/' >"$WORK/recipe"
	[ -s "$WORK/recipe" ]
	bash -e "$WORK/recipe"
}

# container MODE: the recipe's container reaches an adapter at the other end of the cable.
container() {
	local box=(ip netns exec box) options=(-V -C 4 -S 20000 -a 10.0.0.1)

	load_myna
	within "$LIMIT" rdma system set netns "$1"
	cable root veth_root root lower
	address root veth_root 10.0.0.1/24
	adapter root myna
	recipe container
	[ "$1" = shared ] || recipe exclusive
	says myna1 "${box[@]}" ibv_devices
	[ "$1" = shared ] || refuses '' grep myna_root <("${box[@]}" ibv_devices)
	within "$LIMIT" "${box[@]}" grep -rqs ffff:0a00:0005 /sys/class/infiniband/myna1/ports/1/gids
	says 'ping data: rdma-ping-3' pair root rping -s "${options[@]}" -- \
		root "${box[@]}" rping -c -v "${options[@]}"
	"${box[@]}" rdma link delete myna1
}

must two_hosts root myna b myna
check "counters/ counts packets, in both directions" port_counters
check "counters/ counts the whole port" whole_port
check "link_downed counts" grows_by $port/counters/link_downed 1 1 flap
check "perftest -W reads both kinds of counter" perftest_reports
check "mlx5's names show myna's counts" mlx5_names
check "reg_pages follows the regions" registered_pages
check "the parent has a PCI function's files" parent
check "node_exporter" node_exporter
check "ibstat" ibstat_shows
check "hwloc" says 'OpenFabrics.*"myna_root"' lstopo-no-graphics
check "rdma-ndd" ndd
check "debugfs follows a new name" renamed
check "a fatal error shows, for good" fatal_shows
cleanup
scenario "multicast joins on VLANs" multicast_on_vlans
scenario "the manual's container, in shared mode" container shared
scenario "the manual's container, in exclusive mode" container exclusive
must within "$LIMIT" rdma system set netns shared
finish
