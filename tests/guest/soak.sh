#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# For $MINUTES (default 30), checked traffic crosses a bad network while other
# programs are killed and other adapters fail, come and go. $SEED repeats a run's choices.
# guest: --timeout 0
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

end=$((SECONDS + 60 * ${MINUTES:-30}))
seed=${SEED:-$SRANDOM}
LIMIT=90
echo "# SEED=$seed"

# pick WORD...: set $choice. A command substitution would not advance $RANDOM.
pick() { choice=${*:1+RANDOM%$#:1}; }

# impair HOST...: give each host's cable the same new faults.
impair() {
	local host

	pick "loss 1%" "loss 5%" "duplicate 3%" "delay 1ms reorder 10%" "corrupt 1%" "delay 0ms" \
		"delay 2ms 1ms loss 1% duplicate 1%" "rate 50mbit limit 64"
	echo "network: $choice"
	for host; do
		on "$host" tc qdisc delete dev "${NETDEV[$host]}" root 2>/dev/null || true
		# shellcheck disable=SC2086 # a list
		on "$host" tc qdisc add dev "${NETDEV[$host]}" root netem $choice
	done
}

# Between a and b, every program must succeed. Not ibv_rc_pingpong or rping: each side
# leaves once it has its data, so a lost last ACK fails the other on any adapter.
steady() {
	impair a b
	pick a b
	param local_copy $((RANDOM % 2))
	# netem takes a batch as one packet.
	param gso $((RANDOM % 2))
	timeout "$LIMIT" "$TOP/build/verbs-test" -e myna_b,10.0.0.2,b \
		-e "myna_$choice,${ADDR[$choice]},$choice" -t 2 life.soak/rc 'data.pipeline/*' \
		data.both_ways/rc 'srq.shared/*'
	perftest a b ib_atomic_bw -n 300 -u 16
	pick write read send
	perftest a b "ib_${choice}_bw" -n 100 -s $((1 + RANDOM)) -u 16 -c DC
}

first_qp() { rdma resource show qp link myna_d/1 type RC | sed -n '1s/.* lqpn \([0-9]*\).*/\1/p'; }

# Between c and d, something breaks in mid-traffic, and a new adapter must then work.
turbulent() {
	local debug=/sys/kernel/debug/myna/myna_d

	cable c veth_c d veth_d
	address c veth_c 10.0.1.1/24
	address d veth_d 10.0.1.2/24
	adapter c myna
	adapter d myna
	compare_data c d
	impair c d
	pick c d
	start_traffic "$choice" d -q 4 -s $((1 + RANDOM))
	sleep "0.$((RANDOM % 10))"
	pick kill qp_error fail_request fail_command fatal link carrier netdev
	echo "fault: $choice"
	case $choice in
	qp_error) first_qp >$debug/qp_error ;;
	fail_request) echo "3 10" >$debug/fail_request ;;
	fail_command) echo "2 1" >$debug/fail_command ;;
	fatal) echo 1 >$debug/fatal ;;
	link) rdma link delete myna_d ;;
	carrier) on c ip link set veth_c down ;;
	netdev) on c ip link delete veth_c ;;
	esac
	sleep "0.$((RANDOM % 10))"
	stop_traffic
	for choice in c d; do
		# A TCP socket that cannot finish closing would keep the namespace for minutes.
		on $choice ss --kill --tcp
		ip netns delete $choice
	done
	within 30 test ! -e /sys/class/infiniband/myna_c -a ! -e /sys/class/infiniband/myna_d
}

# repeat FUNCTION SEED: until time is up. Only a failed round's output is kept.
repeat() {
	local rounds=0 WORK=$WORK/$1

	mkdir "$WORK"
	RANDOM=$2
	while [[ $SECONDS -lt $end && ! -e $OUT/failed ]]; do
		"$1" >"$OUT/$1.log" 2>&1
		rounds=$((rounds + 1))
	done
	echo "# $rounds $1 rounds" >>"$OUT/rounds"
}

soak() {
	local before

	before=$(resources)
	repeat steady "$seed" &
	repeat turbulent $((seed + 1)) &
	for _ in 1 2; do
		wait -n || tail -n 25 "$OUT"/{steady,turbulent}.log | tee "$OUT/failed"
	done
	[ ! -e "$OUT/failed" ]
	within 30 resources_are "$before"
}

must two_hosts a myna b myna
check "${MINUTES:-30} minutes of traffic and faults" soak
cat "$OUT/rounds"
check "rmmod leaves nothing" unloads
finish
