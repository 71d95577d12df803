#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The myna command on saved dumps. Those in samples/ stand for users' files: never remake them.
# shellcheck source=tests/tool/lib.sh
. "$(dirname "$0")/lib.sh"

samples=$TOP/tests/tool/samples
qp=$samples/v1-qp.json

# A sanitizer's status must differ from the command's own.
myna() { ASAN_OPTIONS=exitcode=99:detect_leaks=0 UBSAN_OPTIONS=exitcode=99 \
	"$TOP/build/tests/myna-asan" "$@"; }

layout() {
	local kdir includes

	kdir=$("$TOP/scripts/lab/kernel" "$(default_kernel)")/modules/build
	# Debian keeps most headers in a second folder, which its Makefile names.
	includes=$(sed -n 's|^include \(/.*\)/Makefile$|\1|p' "$kdir/Makefile")
	# The definitions are all that mlx5_ifc.h needs of the kernel.
	cc -Du8=char '-DBIT(n)=(1UL << (n))' -DBIT_ULL=BIT '-DDECLARE_FLEX_ARRAY(t, n)=t n[0]' \
		-fsyntax-only -I "$TOP/include" -idirafter "${includes:-$kdir}/include" \
		"$TOP/tests/tool/layout.c"
}

# Fields may be added, but each that was ever decoded keeps its name and value.
sample() {
	myna "$1" -j -f "$samples/v1-$1.json" >"$WORK/decoded"
	jq -e --slurpfile now "$WORK/decoded" 'length > 0 and length == ($now[0] | length) and
		([., $now[0]] | transpose | all(.[1] + .[0] == .[1]))' "$samples/v1-$1.decoded.json"
}

# reads_as_usual FILTER...
reads_as_usual() { same "$(myna qp -l -f "$qp" | sort)" "$("$@" <"$qp" | myna qp -l -f - | sort)"; }

from_windows() { jq . | sed 's/$/\r/' | iconv -t UTF-16; }
with_prompts() { echo '[root@a ~]# rdma -j -r resource show qp' && cat && echo '[root@a ~]#'; }
with_host() { jq . | sed 's/^/node1: /'; }

# Two hosts with half of the entries each, whose lines alternate
two_hosts() {
	paste -d '\n' <(jq '.[:4]' "$qp" | sed 's/^/node1: /') <(jq '.[4:]' "$qp" | sed 's/^/n2: /')
}

by_device() { jq -c 'group_by(.ifname)[]'; }

# edited JQ_FILTER: decode the sample with each entry's bytes changed so.
edited() { jq "(.. | objects | .data) |= ($1)" "$qp" | myna qp -f -; }

other_kinds() {
	local asked saved

	for asked in qp cq mr srq; do
		for saved in qp cq mr srq; do
			[ $asked = $saved ] ||
				ends 1 "try \"myna $saved\"" myna $asked -f "$samples/v1-$saved.json"
		done
	done
}

bad_files() {
	ends 1 'No such file' myna qp -f "$WORK/absent"
	ends 1 'Is a directory' myna qp -f "$WORK"
	ends 1 'no raw dump' myna qp -f /dev/null
	ends 1 'rdma -j -r' myna qp -f - <<<'[{"ifname": "myna0", "lqpn": 1}]'
	ends 1 'line 2: not JSON' myna qp -f <(echo title && head -c 300 "$qp")
	ends 1 'element 4 of "data" is not a byte' edited '.[3] = 256'
	ends 1 'cut short' edited '.[:200]'
	ends 1 'cut short' edited '.[:100]'
	ends 1 "line 2: not JSON: ']' expected" myna qp -f <(jq -c '.[0]' "$qp" | sed '1s/^/[/')
	ends 1 'not from myna' edited '[range(5000) | 1]'
}

gaps_are_told() {
	ends 0 'holds no qp of nosuch' myna qp -d nosuch -f "$qp"
	ends 0 'only root' myna qp -f - <<<$'error: Operation not permitted\n[]'
	ends 0 '1 entries have no raw data' myna qp -f <(jq '. + [{"ifname": "myna7"}]' "$qp")
}

# Byte 232 is the version, and 241 the cause.
newer() {
	ends 0 'newer myna' edited '.[232] = 2 | .[241] = 200 | . + [1, 2, 3, 4]'
	grep -q 'unknown (200)' "$WORK/output"
}

any_bytes() {
	local kind

	for kind in qp cq mr srq; do
		jq -c '.[0] | range(.data | length) as $i | [.data[$i] = (255, 128, 0)] | .[] | [.]' \
			"$samples/v1-$kind.json" >"$WORK/changed"
		myna $kind -f "$WORK/changed" >/dev/null 2>"$WORK/warnings"
	done
}

arguments() {
	same "$(myna qp -f "$qp" 1)" "$(myna qp -f "$qp" 0x0001)"
	ends 1 'there is no qp 99999' myna qp -f "$qp" 99999
	ends 2 'not a 24-bit number' myna qp 12x
	ends 2 'unknown command' myna pd
	ends 0 'myna doctor' myna --help
}

check "the command and the adapter agree on every field's place" layout
for kind in qp cq mr srq; do
	check "a version 1 $kind dump decodes as it always did" sample $kind
done
check "the table tells of the stall" ends 0 'RC +RTS .*peer to post a receive' myna qp -f "$qp"
check "a cause is told in words" ends 0 'injected through debugfs' edited '.[241] = 26'
check "UTF-16 with CRLF" reads_as_usual from_windows
check "UTF-8 with a byte-order mark" reads_as_usual sed '1s/^/\xef\xbb\xbf/'
check "an entry without a name is still shown" ends 0 '^\? +1 +GSI' myna qp -f \
	<(jq 'del(.[].ifname)' "$qp")
check "a copy from a terminal" reads_as_usual with_prompts
check "a host's name before each line" reads_as_usual with_host
check "the lines of two hosts in turn" reads_as_usual two_hosts
check "a log's time before the dump" reads_as_usual sed 's/^/[2026-01-02 10:00:00] job 7: /'
check "a dump for each device, in one file" reads_as_usual by_device
check "one kind of dump is never taken for another" other_kinds
check "a bad file gets a message that names the fault" bad_files
check "an answer that may be incomplete comes with a warning" gaps_are_told
check "a later version still opens" newer
check "no byte's value upsets the decoder" any_bytes
check "arguments" arguments
finish
