#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Run the same programs under mlx5_ib and under myna_ib, and compare what the card received.
# guest: --card-option --no-vendor-commands --card-option --device-memory --card-option --record=recording
# shellcheck source=tests/guest/lib-pci.sh
. "$(dirname "$0")/lib-pci.sh"

user_cases=(data.signal_all/rc data.inline/{uc,ud,xrc,dc} data.fence/rc atomic.results/{rc,dc}
	atomic.grant_and_revoke/rc cq.{resize,ignore_overrun,wide_entries}/rc srq.limit/{rc,xrc}
	error.{flush_by_modify/rc,send_queue_error/ud} ud.multicast/ud window.type_2_life/rc
	memory.device_memory/rc)
kernel_cases=(messages_{softirq,uc,srq} datagram scattered_region long_page_list
	{local,remote}_invalidate)

# step NAME COMMAND...: keep the part of the recording that COMMAND causes.
step() {
	local from status=0

	from=$(wc -c <"$OUT/recording")
	"${@:2}" || status=$?
	count=$((count + 1))
	tail -c +$((from + 1)) "$OUT/recording" >"$steps/$count-${1//\//-}"
	return $status
}

user_case() { "$TOP/build/verbs-test" "$(endpoint root)" "$1"; }

kernel_case() { echo "card0 $gid" >"/sys/kernel/debug/myna_ktest/cases/$1"; }

# ib_core adds the GIDs in the background.
start() { drive "$1" && within "$LIMIT" gid_index root; }

# record DRIVER
record() {
	local steps=$OUT/steps/$1 count=100 failed='' name gid

	undrive
	mkdir -p "$steps"
	DEV[root]=$([ "$1" = myna_ib ] && echo myna0 || echo mlx5_0)
	step load start "$1"
	gid=$(gid_index root)
	# With its first key, mlx5_ib creates a PD, a CQ and a QP for UMR.
	step warm-up user_case data.signal_all/rc
	for name in "${user_cases[@]}"; do
		step "$name" user_case "$name"
	done
	insmod "$MYNA_MODULES/myna_ktest.ko"
	for name in "${kernel_cases[@]}"; do
		step "ktest.$name" kernel_case "$name" || failed+=" $name"
	done
	undrive
	same '' "$failed"
}

compare() {
	/usr/bin/python3 -B "$TOP/tests/pci/compare.py" \
		"$TOP/build/native/include/linux/mlx5/mlx5_ifc.h" "$OUT/steps" |
		tee "$WORK/compared"
}

must load_mlx5 ib_uverbs
must address root card0 10.0.0.1/24
must within "$LIMIT" has_link_local root card0
check "the programs pass under mlx5_ib" record mlx5_ib
check "the programs pass under myna_ib" record myna_ib
check "every difference in a command or WQE is listed as harmless" compare
tail -n 1 "$WORK/compared" | sed 's/^/# /'
finish_pci
