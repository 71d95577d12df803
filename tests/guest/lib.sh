# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What guest scenarios share: TAP, modules, hosts, and server/client pairs.
#
# A host is a name: "root" is the initial network namespace, "peer" is the
# second guest, and any other is a namespace. DEV, NETDEV and ADDR hold each
# host's RDMA device, interface and address.

if [ -z "${GUESTS:-}" ]; then
	echo "Bail out! this runs only in a guest: see scripts/lab/guest"
	exit 1
fi
set -u -o pipefail

declare -A DEV NETDEV ADDR
# Seconds that one program may take.
LIMIT=30
[ "$KERNEL" != debug ] || LIMIT=120
WORK=$(mktemp -d -p /run)
never=/run/never
[ -p $never ] || mkfifo $never
tests=0 failures=0

# TAP

# check NAME COMMAND...: one test. COMMAND runs in a subshell that stops at the
# first failing command; its output is shown only then. Never call it in a
# condition, where bash ignores "set -e".
check() {
	local name=$1 start=$SECONDS status

	shift
	[[ $name =~ ${ONLY:-} ]] || return 0
	(
		set -eE
		trap 'echo "failed (status $?) at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
		trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
		"$@"
	) >"$WORK/check" 2>&1
	status=$?
	tests=$((tests + 1))
	if [ $status = 0 ]; then
		echo "ok $tests - $name"
	else
		failures=$((failures + 1))
		echo "not ok $tests - $name"
		tail -n 60 "$WORK/check" | sed 's/^/#   /'
	fi
	[ $((SECONDS - start)) -lt 10 ] || echo "# that took $((SECONDS - start)) s"
}

# scenario NAME COMMAND...: a test that builds its own hosts.
scenario() {
	check "$@"
	cleanup
}

# skip NAME REASON
skip() { echo "ok $((++tests)) - $1 # SKIP $2"; }

bail() {
	echo "Bail out! $*"
	exit 1
}

# must COMMAND...: set-up without which the suite cannot go on.
must() { "$@" || bail "$* failed"; }

# finish: the last line of a suite.
finish() {
	cleanup
	echo "1..$tests"
	[ $failures = 0 ]
}

# Assertions

# same EXPECTED ACTUAL
same() {
	[ "$1" = "$2" ] || { printf 'expected: %s\n     got: %s\n' "$1" "$2" && return 1; }
}

# says PATTERN COMMAND...: COMMAND succeeds and prints a line that matches.
says() {
	local output status=0

	output=$("${@:2}" 2>&1) || status=$?
	echo "$output"
	[ $status = 0 ] && grep -qE -- "$1" <<<"$output"
}

# refuses PATTERN COMMAND...: COMMAND fails and prints a line that matches.
refuses() {
	local output status=0

	output=$("${@:2}" 2>&1) || status=$?
	echo "$output"
	[ $status != 0 ] && grep -qE -- "$1" <<<"$output"
}

# within SECONDS COMMAND...: repeat COMMAND until it succeeds.
within() {
	local end=$((SECONDS + $1))

	until "${@:2}"; do
		[ $SECONDS -le $end ] || { echo "still false after $1 s: ${*:2}" >&2 && return 1; }
		# Starting a program is slow under emulation, and would hold up what is awaited.
		read -rt 0.1 <>"$never" || true
	done
}

# Modules

# load_myna [myna_nic PARAMETER]...
# shellcheck disable=SC2120 # most suites pass none
load_myna() {
	local module needs

	[ ! -d /sys/module/myna_nic ] || return 0
	for module in myna_ib myna_nic; do
		needs=$(modinfo -F depends "$MYNA_MODULES/$module.ko") || return
		for needs in ${needs//,/ }; do
			[ -d "/sys/module/$needs" ] || modprobe "$needs" || return
		done
	done
	[ -d /sys/module/myna_ib ] || insmod "$MYNA_MODULES/myna_ib.ko" || return
	insmod "$MYNA_MODULES/myna_nic.ko" "$@"
}

unload_myna() { rmmod myna_nic myna_ib; }

# In Linux 6.12, rxe takes UDP 4791 in the initial namespace as it loads, and works only there.
load_rxe() { modprobe rdma_rxe; }

# With the drivers on top of it. Only a guest with a card has it loaded.
unload_mlx5() {
	local holder

	for holder in /sys/module/mlx5_core/holders/*; do
		[ ! -e "$holder" ] || rmmod "${holder##*/}" || return
	done
	rmmod mlx5_core
}

# param NAME VALUE: set a parameter of myna_nic.
param() { echo "$2" >"/sys/module/myna_nic/parameters/$1"; }

# Hosts

# on HOST COMMAND...
on() {
	case $1 in
	root) "${@:2}" ;;
	peer) "$TOP/scripts/lab/guest-peer" run "${@:2}" ;;
	*) nsenter --net="/run/netns/$1" "${@:2}" ;;
	esac
}

# spawn HOST COMMAND...: run it in the background, as process $!.
spawn() {
	case $1 in
	root) "${@:2}" & ;;
	peer) "$TOP/scripts/lab/guest-peer" run "${@:2}" & ;;
	*) nsenter --net="/run/netns/$1" "${@:2}" & ;;
	esac
}

# add_host HOST: make its namespace, unless it exists.
add_host() {
	[[ $1 != root && $1 != peer && ! -e /run/netns/$1 ]] || return 0
	ip netns add "$1" && on "$1" ip link set lo up
}

# cable HOST1 IF1 HOST2 IF2: join two hosts by a veth pair, making them if need be.
cable() {
	add_host "$1" && add_host "$3" || return
	ip link add "$2" netns "${1/#root/1}" type veth peer "$4" netns "${3/#root/1}" &&
		on "$1" ip link set "$2" up && on "$3" ip link set "$4" up
}

# address HOST IF ADDRESS/PREFIX: add it, and make it the one that tests use.
address() {
	NETDEV[$1]=$2 ADDR[$1]=${3%/*}
	if [[ $3 != *:* ]]; then
		on "$1" ip address add "$3" dev "$2"
		return
	fi
	# IPv6 looks for no neighbour until the interface's own link-local address is in use.
	within "$LIMIT" has_link_local "$1" "$2" && on "$1" ip address add "$3" dev "$2" nodad
}

has_link_local() { [[ $(on "$1" ip -6 address show dev "$2" -tentative) == *fe80::* ]]; }

# adapter HOST TYPE [IF [NAME]]: attach a myna or rxe device, by default TYPE_HOST.
adapter() {
	DEV[$1]=${4:-$2_$1}
	if [ "$1" = peer ]; then
		on peer bash -c ". tests/guest/lib.sh && load_$2" || return
	else
		"load_$2" || return
	fi
	on "$1" rdma link add "${DEV[$1]}" type "$2" netdev "${3:-${NETDEV[$1]}}" &&
		within "$LIMIT" gid_index "$1" >/dev/null
}

# two_hosts HOST1 TYPE1 HOST2 TYPE2 [MTU]: 10.0.0.1 and 10.0.0.2, on veth_HOST.
two_hosts() {
	cable "$1" "veth_$1" "$3" "veth_$3" &&
		on "$1" ip link set "veth_$1" mtu "${5:-1500}" &&
		on "$3" ip link set "veth_$3" mtu "${5:-1500}" &&
		address "$1" "veth_$1" 10.0.0.1/24 && address "$3" "veth_$3" 10.0.0.2/24 &&
		adapter "$1" "$2" && adapter "$3" "$4"
}

# two_guests TYPE: "root" and "peer" as 10.0.0.1 and 10.0.0.2, with TYPE0 on eth0.
two_guests() {
	ip link set eth0 up && on peer ip link set eth0 up &&
		address root eth0 10.0.0.1/24 && address peer eth0 10.0.0.2/24 &&
		adapter root "$1" eth0 "${1}0" && adapter peer "$1" eth0 "${1}0"
}

# each_path FUNCTION: call FUNCTION LABEL SERVER_HOST CLIENT_HOST for each way
# that data can travel, given myna on hosts a and b.
# faulting HOST COMMAND...: COMMAND succeeds, and the host's adapter has page faults.
faulting() {
	local before

	before=$(counter "$1" page_fault_events)
	"${@:2}"
	[ "$(counter "$1" page_fault_events)" -gt "$before" ]
}

each_path() {
	must param local_copy 0
	"$1" "local_copy=0" a a
	must param local_copy 1
	"$1" "local_copy=1" a a
	"$1" "two hosts" a b
}

# as_gid ADDRESS: as sysfs spells it.
as_gid() {
	local groups=$1 colons=${1//[^:]/} zeros=:0:0:0:0:0:0:0:0:

	# shellcheck disable=SC2086 # to split it
	if [ -z "$colons" ]; then
		printf '0000:0000:0000:0000:0000:ffff:%02x%02x:%02x%02x' ${1//./ }
	else
		groups=${groups/::/${zeros:0:2 * (8 - ${#colons}) + 1}}
		printf '%04x:%04x:%04x:%04x:%04x:%04x:%04x:%04x' 0x${groups//:/ 0x}
	fi
}

# find_gid DEVICE GID VERSION: its index, as RoCE v1 or v2.
find_gid() {
	local port=/sys/class/infiniband/$1/ports/1 gid index

	for ((index = 0; ; index++)); do
		read -r gid <"$port/gids/$index" || return
		[[ $gid != "$2" || $(<"$port/gid_attrs/types/$index") != *"v$3" ]] || break
	done
	echo $index
}

# gid_index HOST [ADDRESS]: where the address is in the GID table of HOST's device.
# ROCE=1 asks for its RoCE v1 entry, which only a card has.
gid_index() {
	local arguments=("${DEV[$1]}" "$(as_gid "${2:-${ADDR[$1]}}")" "${ROCE:-2}")

	if [ "$1" = peer ]; then
		on peer bash -c "$(declare -f find_gid); find_gid ${arguments[*]}"
	else
		find_gid "${arguments[@]}"
	fi
}

# Remove every adapter, host and module, so that the next suite starts afresh.
cleanup() {
	local path

	[ ! -d /sys/module/mlx5_core ] || unload_mlx5 || bail "mlx5 does not unload"
	for path in /sys/class/infiniband/*; do
		[ ! -e "$path" ] || rdma link delete "${path##*/}"
	done
	for path in /sys/class/net/*; do
		[[ ! -d $path || $path =~ /(lo|eth[01]|sit0)$ ]] ||
			ip link delete "${path##*/}" 2>/dev/null
	done
	ip -all netns delete
	[ "$GUESTS" = 1 ] || ip address flush eth0 scope global
	[[ $GUESTS == 1 || $MYNA_HOST != 1 ]] || on peer bash -c '. tests/guest/lib.sh && cleanup'
	[ ! -d /sys/module/rdma_rxe ] || rmmod rdma_rxe
	[ ! -d /sys/module/myna_nic ] || unload_myna || bail "myna does not unload"
	DEV=() NETDEV=() ADDR=()
}

# Servers and clients

# listening HOST: a TCP socket or an rdma_cm id is waiting there. BY_TCP=1 rules out the id.
listening() {
	# Port 514 (0202) is the second guest's own command server.
	on "$1" grep -qsP '(?<!:0202) 0+:0000 0A ' /proc/net/tcp /proc/net/tcp6 ||
		{ [ -z "${BY_TCP:-}" ] && [[ $(on "$1" rdma resource show cm_id) == *LISTEN* ]]; }
}

# pair SERVER_HOST COMMAND... -- CLIENT_HOST COMMAND...
# Start the server, then the client once it listens. Both must succeed in LIMIT
# seconds. The client's output is printed; the server's too, if either fails.
pair() {
	local host=$1 words=() status=0 log=$WORK/server.$BASHPID pid

	shift
	while [ "$1" != -- ]; do
		words+=("$1")
		shift
	done
	spawn "$host" timeout -k 2 "$LIMIT" "${words[@]}" >"$log" 2>&1
	pid=$!
	within "$LIMIT" started "$host" $pid &&
		on "$2" timeout -k 2 "$LIMIT" "${@:3}" || status=$?
	[[ $status == 0 || $host == peer ]] || kill $pid 2>/dev/null || true
	wait $pid || status=$?
	[ $status = 0 ] || sed 's/^/server: /' "$log" >&2
	return $status
}

# started HOST PID: the server listens, or never will.
started() { listening "$1" || ended "$2"; }

ended() { ! kill -0 "$1" 2>/dev/null; }

# verbs_pair GID_OPTION SERVER_HOST CLIENT_HOST PROGRAM [OPTION]...
verbs_pair() {
	BY_TCP=1 pair "$2" "${@:4}" -d "${DEV[$2]}" "$1" "$(gid_index "$2")" -- \
		"$3" "${@:4}" -d "${DEV[$3]}" "$1" "$(gid_index "$3")" "${ADDR[$2]}"
}

# pingpong SERVER_HOST CLIENT_HOST ibv_*_pingpong [OPTION]...
pingpong() { verbs_pair -g "$@"; }

# perftest SERVER_HOST CLIENT_HOST ib_*_{bw,lat} [OPTION]...
perftest() { verbs_pair -x "$@" -F; }

# cm_pair SERVER_HOST CLIENT_HOST ucmatose|udaddy [OPTION]...
cm_pair() { pair "$1" "${@:3}" -b "${ADDR[$1]}" -- "$2" "${@:3}" -s "${ADDR[$1]}"; }

# cm_perftest SERVER_HOST CLIENT_HOST ib_*_{bw,lat} [OPTION]...: connected by rdma_cm.
cm_perftest() {
	pair "$1" "${@:3}" -R -F -d "${DEV[$1]}" -- "$2" "${@:3}" -R -F -d "${DEV[$2]}" "${ADDR[$1]}"
}

# compare_data SERVER_HOST CLIENT_HOST: set SCOPE=1 for link-local addresses.
# rping moves a pattern by SEND, READ and WRITE and compares every byte. Its
# status can be 0 after a failure, so the rounds that it prints are counted.
compare_data() {
	local options=(-V -C 4 -S 20000)

	pair "$1" rping -s -a "${ADDR[$1]}${SCOPE:+%${NETDEV[$1]}}" "${options[@]}" -- \
		"$2" rping -c -v -a "${ADDR[$1]}${SCOPE:+%${NETDEV[$2]}}" "${options[@]}" >"$WORK/rping"
	same 4 "$(grep -c '^ping data: rdma-ping-' "$WORK/rping")"
}

# endpoint HOST: the option that names it to verbs-test.
endpoint() { echo "-e${DEV[$1]},${ADDR[$1]}$([ "$1" = root ] || echo ",$1")"; }

# counter HOST NAME
counter() {
	[[ $(rdma statistic show link "${DEV[$1]}/1") =~ \ $2\ ([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

# answers HOST: how many packets its adapter has received, and requests it has copied itself.
answers() {
	local counters=/sys/class/infiniband/${DEV[$1]}/ports/1/hw_counters

	echo $(($(<"$counters/rx_packets") + $(<"$counters/local_copies")))
}

answers_exceed() { [ "$(answers "$1")" -gt "$2" ]; }

# flows HOST: its requests go on being answered, beyond those that were in flight.
flows() { within "$LIMIT" answers_exceed "$1" $(($(answers "$1") + 100)); }

# start_traffic SERVER_HOST CLIENT_HOST [OPTION]...: ib_write_bw, left flowing
# as processes $server and $client.
# shellcheck disable=SC2034 # the suites read them
start_traffic() {
	local write=(ib_write_bw -F -t 8 -D 300 "${@:3}")

	spawn "$1" "${write[@]}" -d "${DEV[$1]}" -x "$(gid_index "$1")"
	server=$!
	BY_TCP=1 within "$LIMIT" listening "$1"
	spawn "$2" "${write[@]}" -d "${DEV[$2]}" -x "$(gid_index "$2")" "${ADDR[$1]}" \
		2>"$WORK/client"
	client=$!
	flows "$2"
}

stop_traffic() {
	kill -KILL "$server" "$client" || true
	wait "$server" "$client" || true
} 2>/dev/null

# capture HOST FILE: record its RoCE packets, each as it would be on a cable,
# until stop_capture.
capture() {
	on "$1" ip link set "${NETDEV[$1]}" gso_max_segs 1
	spawn "$1" tcpdump -Z root -nU --immediate-mode -s 9100 -B 32768 -i "${NETDEV[$1]}" \
		-w "$2" udp port 4791 2>"$WORK/tcpdump"
	capturing=$!
	within "$LIMIT" grep -qs listening "$WORK/tcpdump"
}

stop_capture() { kill "$capturing" && wait "$capturing"; }

# watch_events HOST: collect the device's asynchronous events.
watch_events() {
	spawn "$1" stdbuf -oL ibv_asyncwatch -d "${DEV[$1]}" >"$WORK/events"
	within "$LIMIT" event 'async event FD'
}

event() { grep -q "$1" "$WORK/events"; }

# logged PATTERN: the kernel has logged a match since "dmesg -C".
logged() { grep -qE -- "$1" <<<"$(dmesg)"; }

# nothing_left: after unloading, no trace of myna remains in the kernel.
nothing_left() {
	local pins

	same '' "$(find /sys/class/infiniband /sys/bus/auxiliary/devices -mindepth 1)"
	same '' "$(grep -hs ^myna /proc/modules /proc/[0-9]*/comm || true)"
	# Memory whose owner has no symbol any more came from an unloaded module.
	same '' "$(awk '$3 ~ /^0x/' /proc/vmallocinfo)"
	# Each CPU holds back part of these counts.
	echo 1 >/proc/sys/vm/stat_refresh
	mapfile -t pins < <(awk '/^nr_foll_pin_/ { print $2 }' /proc/vmstat)
	same "${pins[0]} pages pinned and released" "${pins[1]} pages pinned and released"
}

unloads() {
	unload_myna
	nothing_left
}

# resources: what ib_core counts, and what each adapter's engine holds.
resources() { rdma resource && grep . /sys/kernel/debug/myna/*/objects; }

resources_are() { [ "$1" = "$(resources)" ]; }

# each_perftest LABEL SERVER_HOST CLIENT_HOST [OPTION]...: a test for each of the eight.
each_perftest() {
	local program

	for program in ib_{write,read,send,atomic}_{bw,lat}; do
		check "$program${4:+ ${*:4}}, $1" perftest "$2" "$3" "$program" -n 20 "${@:4}"
	done
}
