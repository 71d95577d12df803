#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Stock mlx5 loads on myna-card, passes traffic and unloads, twice, and survives resets.
# guest: --guests 2 --card --no-myna --memory 1024
# shellcheck source=tests/guest/lib-card.sh
. "$(dirname "$0")/lib-card.sh"

traffic() {
	reaches "${ADDR[peer]}"
	tcp_transfer "${ADDR[peer]}" 1
	pingpong peer root ibv_rc_pingpong -n 20 -c
	compare_data peer root
}

cycle() {
	two_cards
	traffic
	on_both unload_mlx5
	no_complaints
}

# The driver unbinds, the function is reset, and the same module starts it again.
function_reset() {
	local function driver=/sys/bus/pci/drivers/mlx5_core

	two_cards
	function=$(card_function)
	echo "${function##*/}" >$driver/unbind
	says flr cat "$function/reset_method"
	echo 1 >"$function/reset"
	echo "${function##*/}" >$driver/bind
	load_mlx5
	card_host root 10.0.0.1/24
	traffic
	no_complaints
}

# mlx5's health check finds the error, and restarts the function by itself.
recovers() {
	card_fault 1
	within 90 logged 'health recovery succeeded'
	load_mlx5
	ip address flush card0 scope global
	card_host root 10.0.0.1/24
	traffic
	# The next suite of this boot looks for warnings.
	dmesg -C
}

has_iommu_domain() { says '^DMA$' cat "$(card_function)/iommu_group/type"; }

[[ $(</proc/cmdline) != *intel_iommu=on* ]] ||
	check "the function is behind a strict IOMMU" has_iommu_domain
check "Linux $(uname -r) loads mlx5, passes traffic and unloads, with no warning" cycle
check "and again" cycle
DEV=([root]=mlx5_0 [peer]=mlx5_0) ADDR=([root]=10.0.0.1 [peer]=10.0.0.2)
check "traffic passes after a function-level reset" function_reset
check "traffic passes after mlx5 has recovered from a fatal error" recovers
finish
