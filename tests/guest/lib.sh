# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What guest scenarios share: TAP, modules, hosts, and server/client pairs.
#
# A host is a name: "root" is the initial network namespace, "peer" is the
# second guest, and any other is a namespace. DEV, NETDEV and ADDR hold each
# host's RDMA device, interface and address.

if [ -z "${GUESTS:-}" ]; then
	echo "Bail out! this runs only in a guest: see scripts/guest"
	exit 1
fi
set -u -o pipefail

declare -A DEV NETDEV ADDR
# Seconds that one program may take.
LIMIT=30
[ "$KERNEL" != debug ] || LIMIT=120
WORK=$(mktemp -d -p /run)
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
	exit $((failures > 0))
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
		sleep 0.05
	done
}

# Modules

# load_myna [myna_nic PARAMETER]...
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

# rxe takes UDP 4791 in the initial namespace, and works only there.
load_rxe() { modprobe rdma_rxe; }

# param NAME VALUE: set a parameter of myna_nic.
param() { echo "$2" >"/sys/module/myna_nic/parameters/$1"; }

# Hosts

# on HOST COMMAND...
on() {
	case $1 in
	root) "${@:2}" ;;
	peer) "$TOP/scripts/guest-peer" run "${@:2}" ;;
	*) nsenter --net="/run/netns/$1" "${@:2}" ;;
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
	local nodad=()

	[[ $3 != *:* ]] || nodad=(nodad)
	NETDEV[$1]=$2 ADDR[$1]=${3%/*}
	on "$1" ip address add "$3" dev "$2" "${nodad[@]}"
}

# adapter HOST TYPE [IF]: attach a myna or rxe device, named TYPE_HOST.
adapter() {
	DEV[$1]=$2_$1
	[ "$1" = peer ] || "load_$2" || return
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

# gid_index HOST [ADDRESS]: where the address is in the GID table of HOST's device.
gid_index() {
	local address=${2:-${ADDR[$1]}} table

	[[ $address == *:* ]] || address=::ffff:$address
	table=$(on "$1" ibv_devinfo -v -d "${DEV[$1]}") || return
	[[ $table =~ GID\[\ *([0-9]+)\]:[[:space:]]*"$address, RoCE v2" ]] && echo "${BASH_REMATCH[1]}"
}

# Remove every adapter, host and module, so that the next suite starts afresh.
cleanup() {
	local path

	for path in /sys/class/infiniband/*; do
		[ ! -e "$path" ] || rdma link delete "${path##*/}"
	done
	for path in /sys/class/net/*; do
		[[ ! -d $path || $path =~ /(lo|eth[01]|sit0)$ ]] || ip link delete "${path##*/}"
	done
	ip -all netns delete
	[ ! -d /sys/module/rdma_rxe ] || rmmod rdma_rxe
	[ ! -d /sys/module/myna_nic ] || unload_myna || bail "myna does not unload"
	DEV=() NETDEV=() ADDR=()
}

# Servers and clients

# listening HOST: a TCP socket or an rdma_cm id is waiting there.
listening() {
	on "$1" grep -qs ' 0A 0' /proc/net/tcp /proc/net/tcp6 ||
		[[ $(on "$1" rdma resource show cm_id) == *LISTEN* ]]
}

# pair SERVER_HOST COMMAND... -- CLIENT_HOST COMMAND...
# Start the server, then the client once it listens. Both must succeed in LIMIT
# seconds. The client's output is printed; the server's too, if either fails.
pair() {
	local host=$1 server=() status=0 log=$WORK/server.$BASHPID pid

	shift
	while [ "$1" != -- ]; do
		server+=("$1")
		shift
	done
	on "$host" timeout -k 2 "$LIMIT" "${server[@]}" >"$log" 2>&1 &
	pid=$!
	within "$LIMIT" started "$host" $pid &&
		on "$2" timeout -k 2 "$LIMIT" "${@:3}" || status=$?
	wait $pid || status=$?
	[ $status = 0 ] || sed 's/^/server: /' "$log" >&2
	return $status
}

# started HOST PID: the server listens, or never will.
started() { listening "$1" || ! kill -0 "$2" 2>/dev/null; }

# verbs_pair GID_OPTION SERVER_HOST CLIENT_HOST PROGRAM [OPTION]...
verbs_pair() {
	pair "$2" "${@:4}" -d "${DEV[$2]}" "$1" "$(gid_index "$2")" -- \
		"$3" "${@:4}" -d "${DEV[$3]}" "$1" "$(gid_index "$3")" "${ADDR[$2]}"
}

# pingpong SERVER_HOST CLIENT_HOST ibv_*_pingpong [OPTION]...
pingpong() { verbs_pair -g "$@"; }

# perftest SERVER_HOST CLIENT_HOST ib_*_{bw,lat} [OPTION]...
perftest() { verbs_pair -x "$@" -F; }
