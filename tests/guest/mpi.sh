#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Open MPI over UCX, and libfabric, between two guests.
# guest: --guests 2
# shellcheck source=tests/guest/lib-card.sh
. "$(dirname "$0")/lib-card.sh"
# shellcheck source=tests/guest/lib-ucx.sh
. "$(dirname "$0")/lib-ucx.sh"

# job PATTERN [MPIRUN OPTION]...: Debian's configuration turns UCX off, so it is named.
job() {
	two_ranks "$1" mpirun --allow-run-as-root -np 2 -H 10.255.0.1,10.255.0.2 \
		--mca plm_rsh_agent "$TOP/scripts/lab/guest-peer rsh" --mca oob_tcp_if_include eth1 \
		--leave-session-attached --bind-to none --mca pml ucx --mca osc ucx --mca btl self \
		-x UCX_LOG_LEVEL=info "${@:2}" "$TOP/build/tests/mpi"
}

fabric() {
	local options=(-p verbs -e "$1" -I 20 -S "$2" -c)

	pair peer fi_pingpong "${options[@]}" -- root fi_pingpong "${options[@]}" "${ADDR[peer]}"
}

# Debian 12's UCX gives its DEVX QPs no counter set, and mlx5_ib shows only a set of its own.
# On a card, then, the proof of offloaded atomics is the lane that UCX logs for them.
UNCOUNTED=$CARD

must two_adapters
check "MPI point-to-point, allreduce and one-sided, UCX's own choice" \
	job "amo\([rd]c_mlx5/${DEV[root]}"
check "the same over dc_mlx5" job "amo\(dc_mlx5/${DEV[root]}" -x UCX_TLS=dc_x,self
check "fi_pingpong msg" fabric msg 4096
check "fi_pingpong dgram" fabric dgram 512
check "fi_pingpong rdm" fabric rdm 4096
finish
