#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# myna_ib on a myna-card, against stock mlx5_ib and then against another myna_ib.
# guest: --guests 2 --card-option --no-vendor-commands --memory 1024
# shellcheck source=tests/guest/lib-pci.sh
. "$(dirname "$0")/lib-pci.sh"

describes() {
	says 'PORT_ACTIVE' ibv_devinfo -v -d myna0
	says "GID\[ *3\]:\s+::ffff:${ADDR[root]}, RoCE v2" ibv_devinfo -v -d myna0
	same "$(card_function | xargs realpath)" "$(realpath /sys/class/infiniband/myna0/device)"
	standard_only
}

# dumps RC|DC PATTERN: while a client runs, the listings show the server's QP, which matches.
dumps() {
	local options=(ib_write_bw -F -c "$1" -s 64 -t 1 -D 300) client server

	spawn root "${options[@]}" -d myna0 -x "$(gid_index root)"
	server=$!
	BY_TCP=1 within "$LIMIT" listening root
	spawn peer timeout 60 "${options[@]}" -d "${DEV[peer]}" -x "$(gid_index peer)" "${ADDR[root]}"
	client=$!
	within "$LIMIT" says "$2" "$TOP/build/myna" qp
	# Debian's kernels list DC only if the request asks, which iproute2 6.1 cannot.
	if [ "$1" = RC ]; then
		says 'drv_udp_sport [1-9]' rdma resource show qp -dd
		rdma -j -r resource show qp >"$WORK/saved"
		says "$2" "$TOP/build/myna" qp -f "$WORK/saved"
	fi
	kill $server
	# shellcheck disable=SC2016 # for the second guest's shell
	on peer sh -c 'kill $(pidof ib_write_bw) 2>/dev/null; true'
	wait $server $client || true
}

exchanges() {
	check "rping -V, with $1" compare_data peer root
	check "ib_write_bw, with $1" perftest peer root ib_write_bw -n 20
	check "ib_atomic_bw, with $1" perftest root peer ib_atomic_bw -n 20
	check "ib_write_bw -c DC, to $1" perftest peer root ib_write_bw -n 20 -c DC
	check "ib_read_bw -c DC, from $1" perftest root peer ib_read_bw -n 20 -c DC
	check "rdma resource show qp -dd and -r, with $1" dumps RC ' RC +RT[RS] '
}

# In the second guest, where mlx5_ib holds the card
says_what_to_do() {
	on peer insmod "$MYNA_MODULES/myna_ib.ko"
	on peer insmod "$MYNA_MODULES/myna_mlx5.ko"
	says 'myna_mlx5: mlx5_ib.rdma holds .*rmmod mlx5_ib' on peer dmesg
	on peer test -d /sys/class/infiniband/mlx5_0
	same '' "$(modinfo -F alias "$MYNA_MODULES/myna_mlx5.ko")"
	refuses . grep -c mlx5 <(modinfo -F depends "$MYNA_MODULES/myna_ib.ko")
}

must pci_hosts mlx5_ib
check "ibv_devinfo shows the card, with no vendor command" describes
exchanges mlx5_ib
check "myna_mlx5 leaves the card to mlx5_ib, and says what to do" says_what_to_do
must at peer undrive
must pci_host peer myna_ib
exchanges myna_ib
check "a DCT is listed under the number that the card gave it" dumps DC ' [0-9]{3} +DCT +ACTIVE '
check "myna_ib unloads" leaves_cleanly
check "Ethernet goes on" reaches "${ADDR[peer]}"
finish_pci
