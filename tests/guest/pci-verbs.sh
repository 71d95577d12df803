#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The cases of tests/verbs and tests/ktest, under myna_ib on a myna-card.
# guest: --card-option --no-vendor-commands --card-option --device-memory
# shellcheck source=tests/guest/lib-verbs.sh
. "$(dirname "$0")/lib-verbs.sh"
# shellcheck source=tests/guest/lib-pci.sh
. "$(dirname "$0")/lib-pci.sh"

mapfile -t left_out < <(sed -n 's/^\([a-z][^ \t]*\).*/-x\1/p' "$TOP/tests/pci/software-only")

# Under KASAN, only the cases with the most kinds of mapping
chosen=()
[ "$KERNEL" != debug ] || chosen=(data.scatter_gather/rc atomic.results/dc memory.rereg/rc
	memory.dereg_under_traffic/rc cq.{resize,overrun}/rc event.each_vector/rc srq.limit/xrc
	ud.multicast/ud window.type_2_life/rc attr.failed_creates/rc
	memory.device_memory/rc dump.kernel_objects/rc life.killed_under_traffic/rc)

run_case() {
	echo "card0 $(gid_index root)" >"$1" && return
	dmesg | grep 'myna_ktest:' | tail -n 1
	return 1
}

# The DMA checks may object only to pages that ib_core has mapped for two user buffers.
dma_is_proper() {
	local shared

	same N "$(<$dma_checks/disabled)"
	shared=$(awk '/DMA-API: mlx5_core/ { overlap = /overlapping mappings/ }
		overlap && /\] +ib_umem_get\+/ { count++; overlap = 0 }
		END { print count + 0 }' "$WORK/log")
	same "$shared" "$(<$dma_checks/error_count)"
	same '' "$(<$dma_checks/dump)"
}

dma_checks=/sys/kernel/debug/dma-api
if [ "$KERNEL" = debug ]; then
	# By default the first report is the only one.
	echo 1 >$dma_checks/all_errors
	dmesg --follow >"$WORK/log" &
	follower=$!
fi

must pci_host root myna_ib
check "the card has no vendor command" standard_only
must huge_pages 3
verbs "card" root "${left_out[@]}" "${chosen[@]}"
must huge_pages 0

must insmod "$MYNA_MODULES/myna_ktest.ko"
for path in /sys/kernel/debug/myna_ktest/cases/*; do
	# pci-faults runs these.
	[[ $path == */fatal_* ]] || check "ktest ${path##*/}" run_case "$path"
done
must rmmod myna_ktest
check "myna_ib unloads" leaves_cleanly
if [ "$KERNEL" = debug ]; then
	must unload_mlx5
	check "every DMA mapping was proper, and is gone" dma_is_proper
	kill "$follower"
fi
finish_pci
