# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the host-side scripts share: paths, messages and package installation.

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${MYNA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/myna}
# Packages that would change this machine if installed; see scripts/build/packages.
UNPACKED=$CACHE/unpacked
PATH=$PATH:/usr/sbin:/sbin
export TOP CACHE UNPACKED

say() { printf 'myna: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }

is_debian12() {
	grep -qx 'ID=debian' /etc/os-release && grep -qx 'VERSION_ID="12"' /etc/os-release
} 2>/dev/null

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		say "there is no sudo; as root, run: $*"
		return 1
	fi
}

# Refresh apt's lists at most once an hour.
apt_update() {
	mkdir -p "$CACHE"
	[ -n "$(find "$CACHE" -maxdepth 1 -name apt-updated -mmin -60)" ] && return
	if as_root apt-get -qq update >&2; then
		touch "$CACHE/apt-updated"
	else
		say "going on with apt's present lists"
	fi
}

# unpack_debs DIR PACKAGE...: download packages and unpack them, installing nothing.
unpack_debs() {
	local dir=$1 deb

	shift
	apt_update
	mkdir -p "$dir/debs"
	(cd "$dir/debs" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@" >&2)
	for deb in "$dir"/debs/*.deb; do
		dpkg-deb -x "$deb" "$dir"
	done
	rm -r "$dir/debs"
}

# backports_apt apt-get|apt-cache ARGUMENT...: ask Debian 13 and its backports, on this
# machine's mirror. apt gets lists of its own, so the machine's sources stay as they are.
backports_apt() {
	local dir=$CACHE/backports-apt keyring=/usr/share/keyrings/debian-archive-keyring.gpg
	local mirror suite options

	options=(-o "Dir::Etc::SourceList=$dir/sources.list" -o Dir::Etc::SourceParts=/dev/null
		-o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts=/dev/null
		-o "Dir::State::Lists=$dir/lists" -o Dir::State::status=/dev/null
		-o "Dir::Cache=$dir" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
	if [ -z "$(find "$dir/updated" -mmin -60 2>/dev/null)" ]; then
		apt_update
		# shellcheck disable=SC2016 # apt expands it
		mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
		[ -n "$mirror" ] || die "apt has no Debian mirror to fetch backports from"
		mkdir -p "$dir/lists/partial" "$dir/archives/partial"
		for suite in trixie trixie-backports; do
			echo "deb [signed-by=$keyring] $mirror $suite main"
		done >"$dir/sources.list"
		apt-get -qq "${options[@]}" update >&2
		touch "$dir/updated"
	fi
	"$1" "${options[@]}" -t trixie-backports "${@:2}"
}

# unpack_debian13 DIR PATTERN PACKAGE...: unpack those of the packages and of their
# dependencies whose names match. "DIR/run PROGRAM" then runs a program on their libraries.
unpack_debian13() {
	local packages deb

	mapfile -t packages < <(backports_apt apt-get -s --no-install-recommends install "${@:3}" |
		awk -v pattern="$2" '$1 == "Inst" && $2 ~ pattern { print $2 }')
	[ ${#packages[@]} != 0 ] || die "apt cannot install ${*:3} from Debian 13 and its backports"
	rm -rf "$1"
	mkdir -p "$1/debs"
	(cd "$1/debs" && backports_apt apt-get -qq download "${packages[@]}" >&2)
	for deb in "$1"/debs/*.deb; do
		dpkg-deb -x "$deb" "$1"
	done
	rm -r "$1/debs"
	install /dev/stdin "$1/run" <<-'END'
		#!/bin/sh
		lib=${0%/*}/usr/lib/x86_64-linux-gnu
		exec "$lib/ld-linux-x86-64.so.2" --library-path "$lib:$lib/libibverbs:$lib/ucx" "$@"
	END
}

# Hold a lock on a cache entry until this script ends.
lock_cache() {
	mkdir -p "$CACHE"
	exec 9>"$CACHE/$1.lock"
	flock -n 9 || { say "waiting for another run, which holds $CACHE/$1.lock" && flock 9; }
}

# The guest kernel: $KERNEL, else Debian's 6.12, else this machine's own.
default_kernel() {
	if [ -n "${KERNEL:-}" ]; then
		echo "$KERNEL"
	elif is_debian12; then
		echo 6.12
	else
		echo host
	fi
}
