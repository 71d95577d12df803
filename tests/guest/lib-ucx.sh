# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# UCX and MPI jobs, between two guests so that UCX cannot use shared memory.

# ucx_run PROGRAM [OPTION]...
ucx_run() {
	pair peer env UCX_LOG_LEVEL=info "$@" -n 50 -w 5 -- \
		root env UCX_LOG_LEVEL=info "$@" -n 50 -w 5 "${ADDR[peer]}"
}

# The client sends its options to the server, so both devices have one name.
ucx_transport() { says 'Final:' ucx_run "$1" -d "${DEV[root]}:1" -x "${@:2}"; }

# UCX logs the lanes that it chose.
ucx_choice() { says "(rc|dc)_mlx5/${DEV[root]}" ucx_run "$1" -t "${@:2}"; }

# offloaded COMMAND...: COMMAND succeeds, and the second guest's adapter does atomics for it, or
# the requests that $KIND names.
offloaded() {
	local kind=${KIND:-atomic} before
	local file=/sys/class/infiniband/${DEV[peer]}/ports/1/hw_counters/rx_${kind}_requests

	before=$(on peer cat "$file")
	"$@"
	[ -z "${UNCOUNTED:-}" ] || return 0
	[ "$(on peer cat "$file")" -gt "$before" ] || { echo "the adapter did no $kind" && false; }
}

# ucp_checked LANE [ARGUMENT OF env]...: the checks of ucp.c, which UCX runs on such a lane.
ucp_checked() {
	local program=(env UCX_LOG_LEVEL=info "${@:2}" "$TOP/build/tests/ucp")

	BY_TCP=1 offloaded says "amo\($1/${DEV[root]}" \
		pair peer "${program[@]}" -- root "${program[@]}" "${ADDR[peer]}"
}

# ucp_tests [ARGUMENT OF env]...: the arguments select UCX's libraries.
ucp_tests() {
	local transport

	check "UCP's fences, gets and atomics on a passive target" ucp_checked '[rd]c_mlx5' "$@"
	for transport in rc dc; do
		check "the same over ${transport}_mlx5" \
			ucp_checked ${transport}_mlx5 UCX_TLS=${transport}_x "$@"
	done
}

# ucx_tests PATH_OF_ucx_perftest [ARGUMENT OF env]...
ucx_tests() {
	local transport run

	ucp_tests "${@:2}"
	for transport in rc_mlx5 dc_mlx5; do
		for run in am_lat "put_bw -D zcopy -s 8192" "get -D zcopy -s 8192" fadd; do
			# shellcheck disable=SC2086 # a test and its options
			check "ucx_perftest $transport $run" ucx_transport "$1" $transport -t $run
		done
	done
	check "ucx_perftest ud_mlx5 am_lat" ucx_transport "$1" ud_mlx5 -t am_lat
	check "ucx_perftest ud_mlx5 am_bw" ucx_transport "$1" ud_mlx5 -t am_bw -D bcopy -s 512
	for run in "tag_bw -s 65536" "ucp_put_bw -s 8192" "ucp_get -s 8192" ucp_fadd ucp_cswap; do
		# shellcheck disable=SC2086 # a test and its options
		check "ucx_perftest $run, UCX's own choice" ucx_choice "$1" $run
	done
}

# two_ranks PATTERN LAUNCHER [WORD]...: PATTERN matches the lanes that UCX logs.
# Backtraces are dropped, as they would bury the reason for a failure.
two_ranks() {
	offloaded says "$1" timeout -k 2 120 "${@:2}" | grep -vE '\[0x[0-9a-f]+\]$' | tee "$WORK/mpi"
	same 2 "$(grep -c '^rank [01]: all correct' "$WORK/mpi")"
}
