# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Run the cases of tests/verbs as tests of a scenario.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# verbs LABEL 'HOST...' [OPTION | PATTERN]...
# The hosts are the initiator, the target and a third. $ONLY matches the label.
verbs() {
	local label=$1 endpoints=() host line planned=

	[[ $label =~ ${ONLY:-} ]] || return 0
	for host in $2; do
		endpoints+=("$(endpoint "$host")")
	done
	while IFS= read -r line; do
		case $line in
		"ok "*) echo "ok $((++tests)) - $label: ${line#* - }" ;;
		"not ok "*)
			failures=$((failures + 1))
			echo "not ok $((++tests)) - $label: ${line#* - }"
			;;
		1..*) planned=yes ;;
		*) echo "# ${line#\# }" ;;
		esac
	done < <("$TOP/build/verbs-test" "${endpoints[@]}" "${@:3}" 2>&1)
	[ "$planned" ] || check "$label: every case ran" false
}

# lossy PERCENT: drop, repeat and reorder the packets between hosts a and b.
lossy() {
	local host

	# netem takes a batch as one packet.
	param gso 0 || return
	for host in a b; do
		on $host tc qdisc replace dev "${NETDEV[$host]}" root netem \
			loss "$1%" duplicate "$1%" delay 200us reorder 90% || return
	done
}

huge_pages() { echo "$1" >/proc/sys/vm/nr_hugepages; }
