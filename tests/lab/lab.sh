#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# myna-lab from a user's folder: what the command finds, what comes back, and each way to fail.
# shellcheck source=tests/lab/lib.sh
. "$(dirname "$0")/lib.sh"

alone=(--device none)

surroundings() {
	mkdir bin
	printf '#!/bin/sh\necho mine\n' | install /dev/stdin bin/mine
	echo 'typedef int v __attribute__((vector_size(32)));
		int main(int n) { volatile v a = { n }; return (a * a)[0] != 1; }' |
		cc -w -mavx2 -x c -o bin/avx2 -
	SETTING=$'two\n "lines"' PATH=$PWD/bin:$PATH lab "${alone[@]}" >stdout 2>stderr <<-'END'
		echo "$PWD $SETTING $(mine)"
		avx2
		echo complaint >&2
		touch changed
	END
	same "$PWD two"$'\n "lines" mine' "$(<stdout)"
	grep -x complaint stderr
	[ ! -e changed ]
}

three_hosts() {
	bandwidth --pcap frames.pcap
	grep -x 'myna0 host3' results/host3
	[ "$(tcpdump -nr - src 10.0.0.3 and udp dst port 4791 <frames.pcap | wc -l)" -ge 3200 ]
}

# A time that one host wrote lies before any that another reads afterwards, if their clocks agree.
network() {
	lab --hosts 2 --delay 50ms <<-'END'
		PATH=$PATH:/run/lab
		myna doctor
		date +%s%3N >"$OUT/before"
		theirs=$(ssh host2 'date +%s%3N')
		((theirs > $(<"$OUT/before") - 200 && theirs < $(date +%s%3N) + 200))
		busybox ping -c 2 host2 | grep -E 'max = [1-9][0-9]{2,}\.'
		myna-link host2 down
		! busybox ping -c 1 -W 1 host2 || exit 1
		myna-link host2 up
		echo sent >file
		scp file host2:/run/file
		[ "$(ssh host2 cat /run/file)" = sent ]
	END
}

bad_options() {
	ends 2 "'0' is not a number from 1" myna-lab run --hosts 0 -- true
	ends 2 "'200' is not a percentage" myna-lab run --loss 200 -- true
	ends 2 'no option --host$' myna-lab run --host 2 -- true
	ends 2 'goes after "--"' myna-lab run true
	ends 2 'cannot have --driver mlx5' myna-lab run --driver mlx5 -- true
	ends 125 "unknown kernel 'old'" myna-lab run --kernel old -- true
	ends 125 "unable to find CPU model 'Z80'" myna-lab run "${alone[@]}" --cpu Z80 -- true
}

no_qemu() {
	mkdir path
	ln -s /usr/bin/* path
	rm path/qemu-system-x86_64
	ends 125 'missing: qemu-system-x86' env PATH="$PWD/path" "$(command -v myna-lab)" run -- true
}

faults() {
	mkdir late
	echo precious >mine
	ln -s "$PWD/mine" late/host1.log
	ends 124 'timed out after 1 s' lab "${alone[@]}" --timeout 1 --out late <<<'sleep 100'
	grep 'task:sleep' late/host1.log
	same precious "$(<mine)"
	ends 125 "host1's kernel reported" lab "${alone[@]}" --out crash <<<'echo c >/proc/sysrq-trigger'
	ends 125 'could not be set up' lab "${alone[@]}" --out setup --setup false <<<true
}

# interrupted SIGNAL: the processes of a run are those that have its mark in their environment.
interrupted() {
	local pid

	marked() { grep -lsz "^MARK=$WORK\$" /proc/[0-9]*/environ; }
	rm -rf running
	MARK=$WORK env --default-signal=INT myna-lab run --memory 512 --timeout 5m --out running \
		-- sh -c "touch \$OUT/now; sleep 300" &
	pid=$!
	until [ -e running/now ]; do
		kill -0 $pid
		sleep 0.1
	done
	[ "$(marked | wc -l)" -ge 3 ]
	kill -"$1" $pid
	ends $((128 + $(kill -l "$1"))) '' eval "echo; wait $pid"
	for _ in {1..50}; do
		[ -n "$(marked)" ] || return 0
		sleep 0.1
	done
	false
}

# A stand-in for QEMU has the first guest die as QEMU 7.2's sometimes do.
int3() {
	mkdir emulator
	install /dev/stdin emulator/qemu-system-x86_64 <<-END
		#!/bin/bash
		if [[ \$* =~ mux=on,path=([^ ]*) ]] && mkdir '$PWD/died' 2>/dev/null; then
			echo 'Oops: int3: 0000 [#1] PREEMPT SMP NOPTI' >"\${BASH_REMATCH[1]}.out"
			exit
		fi
		exec $(command -v qemu-system-x86_64) "\$@"
	END
	PATH=$PWD/emulator:$PATH ends 3 'starting again' lab "${alone[@]}" <<<'exit 3'
}

packaged() {
	env -u MAKEFLAGS make -s -C "$TOP" deb-lab
	dpkg-deb -x "$TOP"/build/myna-lab_*.deb unpacked
	ends 0 'myna0' unpacked/usr/bin/myna-lab run --memory 512 -- myna doctor
	env -u MAKEFLAGS make -s -C "$TOP" uninstall-lab PREFIX="$WORK/prefix"
	same '' "$(find "$WORK/prefix" ! -type d)"
}

check "the command has the caller's folder, environment and CPU, and two streams" surroundings
check "perftest between the second and third of three hosts; files and status come back" three_hosts
check "ssh, scp, clocks in step, a delay, and a host cut off" network
check "each bad option is named" bad_options
check "a missing QEMU is named" no_qemu
check "a time-out, a kernel fault and a failed set-up are named" faults
check "Ctrl-C leaves no process" interrupted INT
check "QEMU's int3 fault does not fail a run" int3
check "the package's lab runs, and uninstall-lab leaves nothing" packaged
finish
