#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# After the other suites of a boot: no kernel memory has become unreachable.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

# An object is reported once it is 5 s old and two scans find it unchanged.
nothing_leaked() {
	local control=/sys/kernel/debug/kmemleak

	sleep 5
	echo scan >$control
	echo scan >$control
	cat $control >"$WORK/leaks"
	same '' "$(head -n 50 "$WORK/leaks")"
}

check "kmemleak finds nothing" nothing_leaked
finish
