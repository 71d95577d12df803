# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # scripts/lab/guest sets the variables
# The part of scripts/lab/guest that gives each guest a function of one myna-card.

# A card needs a newer QEMU, guest RAM that it can map, and a port to be plugged into.
card_prepare() {
	[ -n "${MYNA_CARD:-}" ] || env -u MAKEFLAGS make -s -C "$TOP" card >&2
	qemu[0]=$("$TOP/scripts/lab/new-qemu")
	qemu+=(-object "memory-backend-memfd,id=ram,size=${memory}M,share=on"
		-machine memory-backend=ram)
	if [ -n "$iommu" ]; then
		qemu+=(-device "intel-iommu,caching-mode=on,intremap=off")
		cmdline+=" intel_iommu=on iommu.strict=1"
	fi
	qemu+=(-device "pcie-root-port,id=card_port,chassis=1,pref64-reserve=512M,io-reserve=0")
}

# Start this script again in a network namespace of its own, where it may make taps.
card_enter_namespace() {
	local user=(--map-root-user)

	[ -z "${MYNA_OWN_NETWORK:-}" ] || return 0
	[ "$(id -u)" != 0 ] || user=()
	MYNA_OWN_NETWORK=1 exec unshare "${user[@]}" --net "$0" "${arguments[@]}"
}

# tapN is eth0 of guest N, and "uplink" is the switch's.
card_make_taps() {
	local name

	echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
	ip link add name bridge0 up type bridge mcast_snooping 0
	for name in tap0 tap1 uplink; do
		ip tuntap add $name mode tap
		ip link set $name master bridge0 mtu 9000 up
	done
	card_options+=(--tap uplink)
}

# The server works in $out, so a relative --pcap or --record lands there.
card_start() {
	[ -z "$tap" ] || card_make_taps
	env -C "$out" "${MYNA_CARD:-$TOP/build/myna-card}" "${card_options[@]}" \
		"$tmp/card0" "$tmp/card1" </dev/null >"$out/card.log" 2>&1 9>&- &
	card_pid=$!
	helpers+=("$card_pid")
	until [ -S "$tmp/card1" ]; do
		kill -0 "$card_pid" 2>/dev/null || die "myna-card did not start: $(<"$out/card.log")"
		sleep 0.05
	done
}

# A guest that was saved with a card comes back with a dead one, so it gets it while it runs.
card_plug() {
	local device='"driver": "vfio-user-pci", "bus": "card_port"'

	device+=", \"socket\": {\"type\": \"unix\", \"path\": \"$tmp/card$1\"}"
	tell "qmp$1" '{"execute": "qmp_capabilities"}\n'
	tell "qmp$1" "{\"execute\": \"device_add\", \"id\": \"card\", \"arguments\": {$device}}\n"
	await "$1" grep -q '"id": "card"' "$tmp/qmp$1.out"
	! grep '"error"' "$tmp/qmp$1.out" >&2 || die "QEMU refused the card"
}

# Succeeds if the server is still there, ends cleanly, and has had nothing to complain of.
card_stop() {
	kill -KILL "${pids[@]}" || true
	wait "${pids[@]}" || true
	kill "$card_pid" && wait "$card_pid" && [ ! -s "$out/card.log" ]
} 2>/dev/null
