#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rdma-core's own test suite, under myna_ib on a myna-card.
# guest: --card-option --no-vendor-commands --card-option --device-memory
# shellcheck source=tests/guest/lib-pci.sh
. "$(dirname "$0")/lib-pci.sh"

suite=$TOP/build/rdma-core

must pci_host root myna_ib
echo 8 >/proc/sys/vm/nr_hugepages
trap 'echo 0 >/proc/sys/vm/nr_hugepages; undrive' EXIT
PYTHONPATH=$UNPACKED/usr/lib/python3/dist-packages:$suite:$suite/tests \
	EXPECTED=pci-pyverbs.expected /usr/bin/python3 -B "$TOP/tests/guest/rdma_core_suite.py" \
	--dev "${DEV[root]}" --gid "$(gid_index root)"
