# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Links with a rate, a queue or a delay, and the traffic that tries them.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# What 40 Mbit/s carry of payload, in KiB/s at a path MTU of 1024
# shellcheck disable=SC2034 # the suites read it
LINK_RATE=4620

# shape HOST IF tbf|fq_codel [LIMIT]: 40 Mbit/s out of the interface, through that queue.
shape() {
	on "$1" tc qdisc replace dev "$2" root handle 1: tbf rate 40mbit burst 16k limit "${4:-256k}"
	[ "$3" = tbf ] || on "$1" tc qdisc add dev "$2" parent 1: fq_codel
}

# unshape HOST...
unshape() {
	local host

	for host; do
		on "$host" tc qdisc delete dev "${NETDEV[$host]}" root &>/dev/null || true
	done
}

# impair 'HOST...' NETEM_OPTION...
impair() {
	local host

	for host in $1; do
		unshape "$host"
		on "$host" tc qdisc add dev "${NETDEV[$host]}" root netem limit 100000 "${@:2}"
	done
}

# in_order HOST IF: a veth delivers on whichever CPU empties its peer's queue, and so
# reorders where a cable would not. Have one CPU receive.
in_order() {
	local steer="echo 1 >/sys/class/net/$2/queues/rx-0/rps_cpus"

	if [ "$1" = root ]; then sh -c "$steer"; else ip netns exec "$1" sh -c "$steer"; fi
}

# queue_drops HOST: what its interface's queue has dropped.
queue_drops() {
	[[ $(on "$1" tc -s qdisc show dev "${NETDEV[$1]}") =~ dropped\ ([0-9]+) ]] &&
		echo "${BASH_REMATCH[1]}"
}

# path INITIATOR TARGET [OPTION]... CASE...: cases of tests/verbs/path.c, which compare the data.
path() { "$TOP/build/verbs-test" "$(endpoint "$1")" "$(endpoint "$2")" "${@:3}"; }

# stream INITIATOR TARGET SECONDS CASE: one such case, which sets $packets and $rate, in KiB/s.
# shellcheck disable=SC2034 # the suites read them
stream() {
	local output

	output=$(path "$1" "$2" -t "$3" "path.$4") || { echo "$output" && return 1; }
	[[ $output =~ ([0-9]+)\ packets,\ ([0-9]+)\ KiB/s ]]
	packets=${BASH_REMATCH[1]} rate=${BASH_REMATCH[2]}
}

# holds EXPRESSION: of the shell's arithmetic.
holds() { (($1)) || { echo "false: $1" && return 1; }; }

# figure TEXT...: shown although the test passes.
figure() { echo "# $*" >&5; }
exec 5>&1

# long_send SENDER RECEIVER QUEUE
long_send() {
	unshape "$1"
	shape "$1" "${NETDEV[$1]}" "$3"
	path "$1" "$2" path.long_send/uc
}

# served READER SERVER QUEUE SECONDS: the server's own queue drops under 2% of its responses.
served() {
	unshape "$1" "$2"
	shape "$2" "${NETDEV[$2]}" "$3"
	stream "$1" "$2" "$4" long_reads/rc
	figure "$rate KiB/s of $LINK_RATE; $(queue_drops "$2") of $packets packets dropped"
	holds "50 * $(queue_drops "$2") < $packets"
}

# far INITIATOR TARGET SECONDS CASE PERCENT: at a round trip of 50 ms, fewer are sent twice.
far() {
	local count=(counter "$1" tx_packets) before sent

	[[ $4 != *reads* ]] || count=(counter "$1" rx_packets)
	impair "$1 $2" delay 25ms
	before=$("${count[@]}")
	stream "${@:1:4}"
	sent=$(($("${count[@]}") - before))
	figure "$rate KiB/s; $sent packets for $packets"
	holds "100 * $sent < (100 + $5) * $packets"
}

# lose HOST ONE_IN: of the long packets that come in. Their sender is told nothing.
lose() {
	on "$1" tc qdisc add dev "${NETDEV[$1]}" ingress
	on "$1" tc filter add dev "${NETDEV[$1]}" ingress basic \
		match 'meta(pkt_len gt 1000)' action pass random netrand drop "$2"
}

# lost HOST: how many that were. It loses no more.
lost() {
	[[ $(on "$1" tc -s qdisc show dev "${NETDEV[$1]}" ingress) =~ dropped\ ([0-9]+) ]] &&
		echo "${BASH_REMATCH[1]}"
	on "$1" tc qdisc delete dev "${NETDEV[$1]}" ingress
}

# repaired READER SERVER SECONDS CASE: at 5% loss, little more than what is lost is sent again.
repaired() {
	local before sent

	unshape "$1" "$2"
	param gso 0
	lose "$1" 20
	before=$(counter "$2" tx_packets)
	stream "$@"
	sent=$(($(counter "$2" tx_packets) - before))
	param gso 1
	figure "$sent packets for $packets, of which $(lost "$1") were lost"
	holds "$sent < $packets * 5 / 4 + 500"
}

# few_naks WRITER TARGET: a myna target sends no more sequence NAKs than packets are lost.
few_naks() {
	local before naks losses

	impair "$1 $2" delay 2ms
	# A batch that is lost would count as one packet.
	param gso 0
	lose "$2" 50
	before=$(counter "$2" tx_sequence_naks)
	stream "$1" "$2" "$3" writes/rc
	naks=$(($(counter "$2" tx_sequence_naks) - before))
	param gso 1
	losses=$(lost "$2")
	figure "$naks sequence NAKs for $losses lost packets"
	holds "$naks > 0 && $naks <= $losses"
}
