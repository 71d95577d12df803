# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# TAP for suites outside a guest. The guests' library must not run here: it deletes interfaces.
set -u -o pipefail
# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"

# Under /var/tmp, which is on the disk that guests see.
WORK=$(mktemp -d -p /var/tmp)
trap 'rm -rf "$WORK"' EXIT
tests=0 failures=0

# check NAME COMMAND...: one test, which stops at the first failing command.
check() {
	[[ $1 =~ ${ONLY:-} ]] || return 0
	(
		set -eE
		trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
		"${@:2}"
	) >"$WORK/check" 2>&1
	# shellcheck disable=SC2181 # in a condition, bash would ignore "set -e"
	if [ $? = 0 ]; then
		echo "ok $((++tests)) - $1"
	else
		failures=$((failures + 1))
		echo "not ok $((++tests)) - $1"
		tail -n 40 "$WORK/check" | sed 's/^/#   /'
	fi
}

same() { diff <(echo "$1") <(echo "$2"); }

# ends STATUS PATTERN COMMAND...: it exits so, and prints a line that matches.
ends() {
	local status=0

	"${@:3}" >"$WORK/output" 2>&1 || status=$?
	cat "$WORK/output"
	[ $status = "$1" ] && grep -qE -- "$2" "$WORK/output"
}

finish() {
	echo "1..$tests"
	[ $failures = 0 ]
}
