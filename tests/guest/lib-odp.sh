# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the suites for on-demand paging share.
# shellcheck source=tests/guest/lib-verbs.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib-verbs.sh"

export FILES=$WORK/files

# Swap, and a file system that writes back, each on a RAM disk.
add_disks() {
	modprobe brd rd_nr=2 rd_size=131072 && mkswap -q /dev/ram0 && swapon /dev/ram0 &&
		mkfs.ext2 -q /dev/ram1 && mkdir "$FILES" && mount /dev/ram1 "$FILES"
}

remove_disks() { umount "$FILES" && swapoff /dev/ram0 && rmmod brd; }
