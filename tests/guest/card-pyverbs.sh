#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdma-core's own test suite, on a myna-card under stock mlx5.
# guest: --card-option --device-memory --no-myna
# shellcheck source=tests/guest/lib-card.sh
. "$(dirname "$0")/lib-card.sh"

suite=$TOP/build/rdma-core

must load_mlx5 mlx5_ib
must card_host root 10.0.0.1/24
echo 8 >/proc/sys/vm/nr_hugepages
trap 'echo 0 >/proc/sys/vm/nr_hugepages' EXIT
PYTHONPATH=$UNPACKED/usr/lib/python3/dist-packages:$suite:$suite/tests \
	EXPECTED=card-pyverbs.expected /usr/bin/python3 -B "$TOP/tests/guest/rdma_core_suite.py" \
	--dev "${DEV[root]}" --gid "$(gid_index root)"
