# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the suites for the myna command and for debugfs share.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

myna() { "$TOP/build/myna" "$@"; }

# stall: as process $stalled, hold a QP on host root that waits for a receive on
# host b, and a DC pair. $WORK/query gets what query_qp says of the four.
stall() {
	rm -f "$WORK/query"
	spawn root "$TOP/build/verbs-test" -e "${DEV[root]},${ADDR[root]}" \
		-e "${DEV[b]},${ADDR[b]},b" -s -t 120 >"$WORK/query"
	stalled=$!
	within "$LIMIT" grep -qs '}}' "$WORK/query"
}

unstall() {
	kill "$stalled"
	wait "$stalled" || true
}

# qpn sender|receiver|dci|dct
qpn() { [[ $(<"$WORK/query") =~ \"$1\":\ \{\"qp_num\":\ ([0-9]+) ]] && echo "${BASH_REMATCH[1]}"; }
