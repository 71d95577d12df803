#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Install and remove myna in both ways. tests/tool/packaging.sh prepares the folder in $1.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

prepared=${1:-}
[ -d "$prepared/myna" ] || bail "run this through the suite called packaging"
tree=/lib/modules/$(uname -r)
PATH=/usr/local/bin:$PATH
cd / || exit

# depmod would take minutes to read all the modules, so keep only those in use.
slim_kernel() {
	local full

	full=$(realpath "$tree")
	modprobe -a --show-depends ib_uverbs veth \
		"${needs[@]}" | sed -n "s|^insmod $tree/\([^ ]*\).*|\1|p" | sort -u >"$WORK/modules" &&
		rm "$tree" && mkdir "$tree" &&
		(cd "$full" && xargs cp -P --parents -t "$tree" build modules.{order,builtin*} \
			<"$WORK/modules") && depmod
}

traces() {
	find "$tree"/ /usr/local/{bin,share/man} /usr/src /var/lib/dkms /usr/bin/myna* \
		/usr/share/doc/myna-dkms /usr/share/man/man[18]/myna* -maxdepth 3 -name '*myna*' \
		2>/dev/null || true
	grep -l myna "$tree"/modules.* || true
}

as_user() { echo setpriv --reuid 65534 --regid 65534 --clear-groups prlimit --memlock=8388608; }

works() {
	local program

	cable root veth0 root veth1
	address root veth0 10.0.0.1/24
	[ ! -d /sys/module/myna_nic ]
	rdma link add myna0 type myna netdev veth0
	DEV[root]=myna0
	within "$LIMIT" gid_index root
	for program in ib_write_bw ib_atomic_bw; do
		# shellcheck disable=SC2046 # a list
		perftest root root $(as_user) $program -n 100
	done
	says 'use GID index' myna doctor
	says GSI myna qp
}

# The rule is taken from the manual, and the interface gets its name late.
at_boot() {
	mkdir -p /etc/udev/rules.d
	sed -n 's/^ *\(ACTION==.*\)/\1/p' "$TOP/Documentation/install.rst" \
		>/etc/udev/rules.d/90-myna.rules
	# The distribution's other rules only take time here.
	mount -t tmpfs none /lib/udev/rules.d
	spawn root /lib/systemd/systemd-udevd
	within "$LIMIT" udevadm control --ping
	ip link add eth0 type veth peer other0
	within "$LIMIT" says 'myna0/1 .* netdev eth0' rdma link
	ip link delete eth0
	within "$LIMIT" test ! -e /sys/class/infiniband/myna0
	ip link add late0 type veth peer other0
	ip link set late0 name eth0
	within "$LIMIT" says 'myna0/1 .* netdev eth0' rdma link
	udevadm control --exit
	ip link delete eth0
}

make_install() {
	[ -z "$FULL" ] || make -C "$prepared/myna" clean
	make -C "$prepared/myna" install
	[ -n "$(traces)" ]
}

make_uninstall() {
	make -C "$prepared/myna" uninstall
	same '' "$(traces)"
}

dpkg_install() {
	[ -n "$FULL" ] || cat >/etc/dkms/myna.conf <<-END
		MAKE[0]="cp $prepared/built/myna_ib.ko drivers/infiniband/hw/myna &&
			cp $prepared/built/myna_mlx5.ko drivers/infiniband/hw/myna/mlx5 &&
			cp $prepared/built/myna_nic.ko drivers/infiniband/sw/myna"
	END
	dpkg --no-triggers -i "$prepared"/myna/build/myna-dkms_*.deb
	says '^myna/.*: installed' dkms status -k "$(uname -r)"
}

dpkg_remove() {
	dpkg --no-triggers -r myna-dkms
	same '' "$(traces)"
}

mapfile -t needs < <(modinfo -F depends "$prepared"/built/*.ko | tr , '\n' | grep .)
must slim_kernel
check "make install" make_install
scenario "rdma link add loads it, and a user runs perftest" works
scenario "the manual's udev rule adds the link when its interface appears" at_boot
check "make uninstall leaves nothing" make_uninstall
check "the package installs" dpkg_install
scenario "rdma link add loads it, and a user runs perftest" works
check "removing the package leaves nothing" dpkg_remove
finish
