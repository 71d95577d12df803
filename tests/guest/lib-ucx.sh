# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The ucx_perftest runs, between two guests so that UCX cannot use shared memory.

# ucx_run PROGRAM [OPTION]...
ucx_run() {
	pair peer env UCX_LOG_LEVEL=info "$@" -n 50 -w 5 -- \
		root env UCX_LOG_LEVEL=info "$@" -n 50 -w 5 "${ADDR[peer]}"
}

# The client sends its options to the server, so both devices have one name.
ucx_transport() { says 'Final:' ucx_run "$1" -d myna0:1 -x "${@:2}"; }

# UCX logs the lanes that it chose.
ucx_choice() { says '(rc|dc)_mlx5/myna0' ucx_run "$1" -t "${@:2}"; }

# ucx_check NAME COMMAND...: a test, unless ucx_defect NAME prints why it cannot work.
ucx_check() {
	local defect

	[[ $1 =~ ${ONLY:-} ]] || return 0
	defect=$(ucx_defect "$1")
	if [ -n "$defect" ]; then skip "$1" "$defect"; else check "$@"; fi
}

ucx_defect() { :; }

# ucx_tests PATH_OF_ucx_perftest
ucx_tests() {
	local transport run

	for transport in rc_mlx5 dc_mlx5; do
		for run in am_lat "put_bw -D zcopy -s 8192" "get -D zcopy -s 8192" fadd; do
			# shellcheck disable=SC2086 # a test and its options
			ucx_check "ucx_perftest $transport $run" ucx_transport "$1" $transport -t $run
		done
	done
	ucx_check "ucx_perftest ud_mlx5 am_lat" ucx_transport "$1" ud_mlx5 -t am_lat
	ucx_check "ucx_perftest ud_mlx5 am_bw" ucx_transport "$1" ud_mlx5 -t am_bw -D bcopy -s 512
	for run in "tag_bw -s 65536" "ucp_put_bw -s 8192" "ucp_get -s 8192" ucp_fadd ucp_cswap; do
		# shellcheck disable=SC2086 # a test and its options
		ucx_check "ucx_perftest $run, UCX's own choice" ucx_choice "$1" $run
	done
}
