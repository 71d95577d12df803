#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# myna-lab with each device, with many hosts, and under MPI's launchers as they come.
# shellcheck source=tests/lab/lib.sh
. "$(dirname "$0")/lib.sh"

conda=$("$TOP/scripts/lab/conda-env") || exit

# on_device NAME MODULE OPTION...
on_device() {
	bandwidth "${@:3}"
	grep -x "$1 host3" results/host3
	grep -x "$2" results/host3
}

eight_hosts() {
	lab --hosts 8 --cpus 1 >names <<-'END'
		for host in $(<"$HOSTFILE"); do
			ssh "$host" 'echo $HOSTNAME $(ls /sys/class/infiniband)'
		done
	END
	same "$(printf 'host%d myna0\n' {1..8})" "$(<names)"
}

# 1 MiB is 1,024 packets, so all but one run in 10^22 lose some at 5%.
lossy() {
	lab --hosts 2 --loss 5 --rate 50mbit <<-'END'
		ssh host2 ib_write_bw -F -n 16 &
		until ib_write_bw -F -n 16 --report_gbits host2 >report; do sleep 1; done
		awk '$1 == 65536 { print; slow = $4 <= 0.05 } END { exit !slow }' report
		grep -v '^0$' /sys/class/infiniband/myna0/ports/1/hw_counters/packet_seq_err
	END
}

# four_ranks MPI DEVICE: UCX's log shows that the adapters carried the job.
four_ranks() {
	UCX_LOG_LEVEL=info PATH=$conda/$1/bin:$PATH ends 0 '[rd]c_mlx5/' myna-lab run --hosts 4 \
		--device "$2" --timeout 10m -- mpirun -np 4 "$TOP/build/conda/$1"
	same "$(printf 'host%d\n' {1..4})" "$(sed -n 's/.*all correct on //p' "$WORK/output" | sort)"
}

side_by_side() {
	local pid

	myna-lab run --memory 512 --timeout 2m --out both -- \
		sh -c "touch \$OUT/first; until [ -e \$OUT/second ]; do sleep 0.2; done" &
	pid=$!
	myna-lab run --memory 512 --timeout 2m --out both -- \
		sh -c "until [ -e \$OUT/first ]; do sleep 0.2; done; touch \$OUT/second"
	wait $pid
}

check "perftest on the card under mlx5" on_device mlx5_0 mlx5_ib --device card
check "perftest on the card under myna_ib" on_device myna0 myna_mlx5 --device card --driver myna
check "perftest on rxe" on_device rxe0 rdma_rxe --device rxe
check "eight hosts" eight_hosts
check "loss and a rate" lossy
check "two runs go on at once" side_by_side
for mpi in openmpi mpich; do
	for device in module card; do
		check "$mpi on four hosts, with a plain mpirun, on the $device" four_ranks $mpi $device
	done
done
finish
