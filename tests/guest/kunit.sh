#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Load each KUnit module, and report its cases as tests.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

# KUnit nests cases under their suite, and prints a failure's reasons before it.
report() {
	local line suite='' name notes=() before=$tests

	while IFS= read -r line; do
		name=${line#*ok }
		name="$suite: ${name#* }"
		case $line in
		"    # Subtest: "*) suite=${line##* } ;;
		"    ok "*) echo "ok $((++tests)) - $name" ;;
		"    not ok "* | "not ok "*)
			echo "not ok $((++tests)) - $name"
			printf '# %s\n' "${notes[@]}"
			failures=$((failures + 1))
			;;
		*) notes+=("$line") && continue ;;
		esac
		notes=()
	done < <(dmesg -ct)
	[ $tests != "$before" ] || bail "$1 ran no test"
}

modules=("$MYNA_MODULES"/*_kunit.ko)
[ -e "${modules[0]}" ] || bail "no KUnit module was built: this suite needs KERNEL=debug"
must load_myna
for module in "${modules[@]}"; do
	dmesg -C
	must insmod "$module"
	report "$module"
	must rmmod "$module"
done
finish
