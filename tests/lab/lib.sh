# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The lab as installed, and a user's folder to run it from.
# shellcheck source=tests/tool/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../tool/lib.sh"

if ! uses_apt; then
	printf '%s\n' "ok 1 - lab # SKIP it needs Debian's kernels" 1..1
	exit
fi

lock_cache guest
# The other suites need the modules too, and the installed lab will find them in the cache.
"$TOP/scripts/lab/guest" -- true || exit
env -u MAKEFLAGS make -s -C "$TOP" install-lab PREFIX="$WORK/prefix" || exit
PATH=$WORK/prefix/bin:$PATH
# An installed lab has no tests/, so it cannot build the modules that this asks for.
unset TEST_MODULES
mkdir "$WORK/my project"
cd "$WORK/my project" || exit

# lab [OPTION]... <SCRIPT
lab() {
	{ echo '#!/bin/bash -e' && cat; } >t.sh
	chmod +x t.sh
	myna-lab run --memory 512 --timeout 5m "$@" -- ./t.sh
}

# bandwidth [OPTION]...: perftest between the second and third of three hosts.
bandwidth() {
	rm -rf results
	ends 7 'BW average' lab --hosts 3 --out results "$@" <<-'END'
		ssh host2 'ib_write_bw -F -n 50 >$OUT/server' &
		ssh host3 'until ib_write_bw -F -n 50 host2 >$OUT/client; do sleep 1; done'
		wait
		ssh host3 'echo $MYNA_DEVICE $HOSTNAME; ls /sys/module' >"$OUT/host3"
		cat "$OUT/client"
		exit 7
	END
	grep '^ 65536 *50 ' results/server
}
