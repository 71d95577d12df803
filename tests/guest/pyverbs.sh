#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdma-core's own test suite, by direct copy and then by packets.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

suite=$TOP/build/rdma-core

must two_hosts root myna b myna
echo 8 >/proc/sys/vm/nr_hugepages
trap 'echo 0 >/proc/sys/vm/nr_hugepages' EXIT
PYTHONPATH=$UNPACKED/usr/lib/python3/dist-packages:$suite:$suite/tests \
	/usr/bin/python3 -B "$TOP/tests/guest/rdma_core_suite.py" \
	--dev "${DEV[root]}" --gid "$(gid_index root)"
