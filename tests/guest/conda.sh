#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# conda-forge's rdma-core and UCX, which scripts/lab/conda-env provides.
# guest: --guests 2
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/guest/lib-ucx.sh
. "$(dirname "$0")/lib-ucx.sh"

conda=$CACHE/conda
[ -e "$conda/complete" ] || bail 'run "make test-conda", which installs the packages'
for package in "$conda"/conda-meta/{rdma-core,ucx}-*.json; do
	echo "# $(basename "$package" .json)"
done

# conda-forge has no perftest, so Debian's runs on the newer libraries.
with_libraries=(env "LD_LIBRARY_PATH=$conda/lib")

# Both are in the code that UCX uses for an mlx5 device without DEVX. The first also spoils
# the runs that do finish, as they never look at the target.
ucx_defect() {
	compgen -G "$conda/conda-meta/ucx-1.22.*" >/dev/null || return 0
	case $1 in
	*_mlx5\ fadd | *ucp_fadd* | *ucp_cswap*) echo "UCX 1.22 aims atomics at a wrong address" ;;
	*ucp_put* | *ucp_get*) echo "UCX 1.22 fences by reading with an invalid key" ;;
	esac
}

must two_guests myna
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
ucx_tests "$conda/bin/ucx_perftest"
check "ucx_perftest rc_verbs fadd" ucx_transport "$conda/bin/ucx_perftest" rc_verbs -t fadd
for run in ucp_put_bw ucp_get; do
	check "ucx_perftest $run, with UCX_FENCE_MODE=weak" says '_mlx5/myna0' \
		ucx_run env UCX_FENCE_MODE=weak "$conda/bin/ucx_perftest" -t $run -s 8192
done
finish
