#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Build what users build, outside the checkout; then tests/guest/install.sh installs it.
#
# An emulated guest needs many minutes to compile the modules, so they are compiled
# here, by the same make and DKMS. With FULL=1, the guest compiles them again.
# shellcheck source=tests/tool/lib.sh
. "$(dirname "$0")/lib.sh"

if ! is_debian12; then
	printf '%s\n' 'ok 1 - packaging # SKIP it needs the packages of Debian 12' 1..1
	exit
fi

kdir=$("$TOP/scripts/lab/kernel" "$(default_kernel)")/modules/build
release=$(basename "$(realpath "${kdir%/*}")")
clone=$WORK/myna

# user_make ARGUMENT...: without this run's own variables.
user_make() { env -u MAKEFLAGS -u MAKELEVEL make -C "$clone" "$@"; }

# A repository of the files as they are now, so that uncommitted changes are tested.
clone_and_make() {
	local git=(git --git-dir "$WORK/origin" --work-tree "$TOP" -c user.name=- -c user.email=test)

	"${git[@]}" init -q
	"${git[@]}" add -A
	"${git[@]}" commit -qm test
	git clone -q "$WORK/origin" "$clone"
	user_make KDIR="$kdir" modules deb
	same '' "$(git -C "$clone" status --short)"
}

says_version() { ends 0 '^myna-card [0-9]' "$1" --version; }

dkms_builds() {
	dpkg-deb -x "$clone"/build/myna-dkms_*.deb "$WORK/deb"
	says_version "$WORK/deb/usr/bin/myna-card"
	mkdir -p "$WORK/dkms" "$WORK/built"
	dkms build "myna/$(sed -n 's/^PACKAGE_VERSION=//p' "$TOP/scripts/packaging/dkms.conf")" \
		-k "$release" --sourcetree "$WORK/deb/usr/src" --dkmstree "$WORK/dkms" \
		--kernelsourcedir "$kdir" ||
		{ cat "$WORK"/dkms/myna/*/build/make.log && false; }
	cp "$WORK/dkms/myna/"*/"$release"/*/module/myna_{ib,nic,mlx5}.ko "$WORK/built"
}

staged() {
	user_make KDIR="$kdir" DESTDIR="$WORK/stage" PREFIX=/usr install
	says_version "$WORK/stage/usr/bin/myna-card"
	same 7 "$(find "$WORK/stage" -type f | wc -l)"
	mkdir -p "$WORK/stage/var/lib/dkms/myna"
	ends 2 'package is installed' user_make DESTDIR="$WORK/stage" PREFIX=/usr uninstall
	rm -r "$WORK/stage/var"
	user_make DESTDIR="$WORK/stage" PREFIX=/usr uninstall
	same '' "$(find "$WORK/stage" -type f -o -name '*myna*')"
}

# A copy must build its own source, with the compiler that it is told to use.
copied() {
	cp -a "$clone" "$WORK/copy"
	echo '#error the copy is read' >>"$WORK/copy/drivers/infiniband/hw/myna/ah.c"
	clone=$WORK/copy ends 2 'error the copy is read' user_make KDIR="$kdir"
	clone=$WORK/copy ends 2 'no-such-cc' user_make KDIR="$kdir" CC=no-such-cc
	mv "$WORK/copy" "$WORK/a copy"
	clone="$WORK/a copy" ends 2 'path with spaces' user_make KDIR="$kdir"
}

unfit_kernels() {
	local fake=$WORK/kernel

	ends 2 'no kernel headers in /absent' user_make KDIR=/absent
	mkdir -p "$fake"/include/{config,generated} "$WORK/modules/$release"
	touch "$fake/Makefile"
	cp "$kdir/include/generated/utsrelease.h" "$fake/include/generated"
	grep -v INFINIBAND "$kdir/include/config/auto.conf" >"$fake/include/config/auto.conf"
	ends 2 'built without CONFIG_INFINIBAND ' user_make KDIR="$fake"
	cat "$kdir/include/config/auto.conf" - <<<CONFIG_PREEMPT_RT=y >"$fake/include/config/auto.conf"
	ends 2 'is a real-time kernel' user_make KDIR="$fake"
	echo 'updates/dkms/ib_core.ko: updates/dkms/mlx_compat.ko' >"$WORK/modules/$release/modules.dep"
	MODULES_ROOT=$WORK/modules ends 2 'OFED has replaced' user_make KDIR="$kdir"
}

for_arm64() {
	user_make KDIR="$("$TOP/scripts/build/arm64-headers")" ARCH=arm64 \
		CROSS_COMPILE=aarch64-linux-gnu- 2>&1 | tee "$WORK/log"
	same '' "$(grep -i warning "$WORK/log")"
	same 2 "$(readelf -h "$clone"/build/*arm64/myna_{ib,nic}.ko | grep -c AArch64)"
}

in_guest() {
	local line plan=0 before=$tests

	while IFS= read -r line; do
		case $line in
		"ok "*) echo "ok $((++tests)) - ${line#* - }" ;;
		"not ok "*) echo "not ok $((++tests)) - ${line#* - }" ;;
		1..*) plan=${line#1..} ;;
		*) echo "# ${line#\# }" ;;
		esac
	done < <("$TOP/scripts/lab/guest" --no-myna --timeout 1500 -- env ONLY= FULL="${FULL:-}" \
		"$TOP/tests/guest/install.sh" "$WORK" 2>&1)
	wait $!
	check "the guest ran all of that without a fault" \
		same "0 $((plan ? plan : -1))" "$? $((tests - before))"
}

"$TOP/scripts/build/packages" packaging tool || exit
check "a fresh clone builds, and makes a package" clone_and_make
check "DKMS builds the package's source" dkms_builds
check "DESTDIR stages an installation" staged
check "a copy of the tree, another compiler, and a path with spaces" copied
check "no headers, no InfiniBand, PREEMPT_RT and an OFED each get their message" unfit_kernels
check "the modules compile for arm64" for_arm64
[[ ! "in a guest" =~ ${ONLY:-} ]] || in_guest
finish
