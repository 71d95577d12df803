#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# conda-forge's rdma-core, UCX and MPI libraries, which scripts/lab/conda-env provides.
# guest: --guests 2 --memory 1024
# shellcheck source=tests/guest/lib-card.sh
. "$(dirname "$0")/lib-card.sh"
# shellcheck source=tests/guest/lib-ucx.sh
. "$(dirname "$0")/lib-ucx.sh"

environments=$CACHE/conda-mpi
conda=$environments/openmpi
[ -e "$environments/complete" ] || bail 'run "make test-conda", which installs the packages'
for package in "$conda"/conda-meta/{rdma-core,ucx,openmpi}-*.json \
	"$environments"/mpich/conda-meta/mpich-*.json; do
	echo "# $(basename "$package" .json)"
done

# conda-forge has no perftest, so Debian's runs on the newer libraries.
with_libraries=(env "LD_LIBRARY_PATH=$conda/lib")

# The jobs are told only how to reach the second guest, and choose the rest themselves.
open_mpi() {
	two_ranks "_mlx5/${DEV[root]}" "$conda/bin/$1" --allow-run-as-root -np 2 \
		-H 10.255.0.1,10.255.0.2 --prtemca plm_ssh_agent "$TOP/scripts/lab/guest-peer rsh" \
		--prtemca prte_if_include eth1 --leave-session-attached --bind-to none \
		-x UCX_LOG_LEVEL=info "${@:2}"
}

chooses_ucx() {
	open_mpi mpirun --mca pml_base_verbose 10 "$TOP/build/conda/openmpi"
	same 2 "$(grep -c 'select: component ucx selected' "$WORK/mpi")"
}

# MPICH asks UCX for no atomics, so its puts show that it reached the adapter.
mpich() {
	printf '#!/bin/sh\nexec %s/scripts/lab/guest-peer rsh "$@"\n' "$TOP" >"$WORK/rsh"
	chmod +x "$WORK/rsh"
	KIND='write' two_ranks "_mlx5/${DEV[root]}" "$environments/mpich/bin/mpiexec" -n 2 \
		-launcher rsh -launcher-exec "$WORK/rsh" -localhost 10.255.0.1 \
		-hosts 10.255.0.1,10.255.0.2 -genv UCX_LOG_LEVEL info "$TOP/build/conda/mpich"
}

must "${SET_UP:-two_adapters}"
check "perftest loads conda-forge's libmlx5" \
	says "$conda/lib/libmlx5" "${with_libraries[@]}" ldd "$(command -v ib_write_bw)"
for run in "rc_pingpong -c" "rc_pingpong -e" "rc_pingpong -N" uc_pingpong ud_pingpong \
	srq_pingpong xsrq_pingpong; do
	# shellcheck disable=SC2086 # a program and its options
	check "ibv_$run" pingpong peer root "$conda/bin/"ibv_$run -n 40
done
for program in ib_{write,read,send,atomic}_{bw,lat}; do
	check "$program -c DC" perftest peer root "${with_libraries[@]}" "$program" -n 20 -c DC
done
ucx_tests "$conda/bin/ucx_perftest" "${with_libraries[1]}"
[ -n "$CARD" ] || check "UCP's checks with on-demand paging" faulting root ucp_checked \
	'[rd]c_mlx5' "${with_libraries[1]}" UCX_REG_NONBLOCK_MEM_TYPES=host UCX_IB_MLX5_DEVX_OBJECTS=
check "ucx_perftest rc_verbs fadd" ucx_transport "$conda/bin/ucx_perftest" rc_verbs -t fadd
check "Open MPI chooses UCX, and its one-sided job is right" chooses_ucx
check "MPICH's one-sided job is right" mpich
check "OpenSHMEM's job is right" open_mpi oshrun "$TOP/build/conda/shmem"
finish
