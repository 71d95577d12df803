#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A short pass over myna-card: stock mlx5 loads, carries Ethernet and RDMA, and unloads.
# guest: --guests 2 --card --no-myna --memory 1024
# shellcheck source=tests/guest/lib-card.sh
. "$(dirname "$0")/lib-card.sh"

gid_table() {
	same '0 1' "$(for ROCE in 1 2; do
		gid_index root "$(ip -6 -br address show card0 | grep -o 'fe80[^/]*')"
	done | xargs)"
	same '2 3' "$(ROCE=1 gid_index root) $(gid_index root)"
}

must two_cards
check "the GID table is a ConnectX's" gid_table
check "ping" reaches "${ADDR[peer]}"
check "TCP keeps every byte, with segmentation" grows root tx_tso_packets tcp_transfer "${ADDR[peer]}"
check "ibv_rc_pingpong -c" pingpong peer root ibv_rc_pingpong -n 50 -c
ROCE=1 check "ibv_ud_pingpong -c, RoCE v1" pingpong peer root ibv_ud_pingpong -n 40 -c
check "rping -V" compare_data peer root
check "ib_write_bw -c DC" perftest peer root ib_write_bw -n 20 -c DC
check "mlx5 unloads" on_both unload_mlx5
check "mlx5 has logged no warning" no_complaints
finish
