# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the host-side scripts share: paths, messages and package installation.

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${MYNA_CACHE:-${XDG_CACHE_HOME:-${HOME:-~}/.cache}/myna}
[[ $CACHE == /* ]] || CACHE=$PWD/$CACHE
# Packages that would change this machine if installed; see scripts/build/packages.
UNPACKED=$CACHE/unpacked
PATH=$PATH:/usr/sbin:/sbin
export TOP CACHE UNPACKED

say() { printf 'myna: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }

is_debian12() {
	grep -qx 'ID=debian' /etc/os-release && grep -qx 'VERSION_ID="12"' /etc/os-release
} 2>/dev/null

# Debian, Ubuntu and their kin get their packages by name, and their guest kernels from Debian.
uses_apt() { grep -qsE '^ID(_LIKE)?=.*(debian|ubuntu)' /etc/os-release; }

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

# Refresh this machine's own lists at most once an hour.
apt_update() {
	mkdir -p "$CACHE"
	[ -n "$(find "$CACHE" -maxdepth 1 -name apt-updated -mmin -60)" ] && return
	if as_root apt-get -qq update >&2; then
		touch "$CACHE/apt-updated"
	else
		say "going on with apt's present lists"
	fi
}

# mirror debian|debian-security: this machine's, if it has one.
mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --no-release-info --format '$(REPO_URI)' |
		grep -m 1 "/$1/\$" || echo "http://deb.debian.org/$1"
}

# sources bookworm|trixie
sources() {
	local deb='deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'

	echo "$deb $(mirror debian | sed -n 1p) $1 main"
	if [ "$1" = trixie ]; then
		echo "$deb $(mirror debian | sed -n 1p) $1-backports main"
	else
		echo "$deb $(mirror debian-security | sed -n 1p) $1-security main"
	fi
}

# private_apt own|bookworm|trixie apt-get|apt-cache ARGUMENT...: ask this machine's archives,
# Debian 12, or Debian 13 with its backports; for $APT_ARCH if that is set. apt gets lists
# of its own, so this needs no root and changes nothing.
private_apt() {
	local dir=$CACHE/apt-$1${APT_ARCH:+-$APT_ARCH} options

	options=(-o "Dir::State::Lists=$dir/lists" -o Dir::State::status=/dev/null
		-o "Dir::Cache=$dir" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
	[ -z "${APT_ARCH:-}" ] ||
		options+=(-o "APT::Architecture=$APT_ARCH" -o "APT::Architectures=$APT_ARCH")
	[ "$1" = own ] || options+=(-o "Dir::Etc::SourceList=$dir/sources.list"
		-o Dir::Etc::SourceParts=/dev/null -o Dir::Etc::Preferences=/dev/null
		-o Dir::Etc::PreferencesParts=/dev/null)
	mkdir -p "$dir/lists/partial" "$dir/archives/partial"
	(
		flock 7
		[ -z "$(find "$dir/updated" -mmin -60 2>/dev/null)" ] || exit 0
		[ "$1" = own ] || sources "$1" >"$dir/sources.list"
		apt-get -qq "${options[@]}" update >&2 && touch "$dir/updated"
	) 7>"$dir/lock" || say "going on with apt's present lists"
	[ "$1" != trixie ] || options+=(-t trixie-backports)
	"$2" "${options[@]}" "${@:3}"
}

# unpack_debs ARCHIVE DIR PACKAGE...: download packages and unpack them, installing nothing.
unpack_debs() {
	local deb

	mkdir -p "$2/debs"
	(cd "$2/debs" && private_apt "$1" apt-get -qq download "${@:3}" >&2)
	for deb in "$2"/debs/*.deb; do
		dpkg-deb -x "$deb" "$2"
	done
	rm -r "$2/debs"
}

# unpack_debian13 DIR PATTERN PACKAGE...: unpack those of the packages and of their
# dependencies whose names match. "DIR/run PROGRAM" then runs a program on their libraries.
unpack_debian13() {
	local packages

	mapfile -t packages < <(private_apt trixie apt-get -s --no-install-recommends install \
		"${@:3}" | awk -v pattern="$2" '$1 == "Inst" && $2 ~ pattern { print $2 }')
	[ ${#packages[@]} != 0 ] || die "apt cannot install ${*:3} from Debian 13 and its backports"
	rm -rf "$1"
	unpack_debs trixie "$1" "${packages[@]}"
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
	elif uses_apt && [ "$HOSTTYPE" = x86_64 ]; then
		echo 6.12
	else
		echo host
	fi
}
