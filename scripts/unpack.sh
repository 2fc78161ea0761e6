#!/bin/sh
# unpack.sh FOLDER ARCHITECTURE|native PACKAGE...: unpacks Debian packages into a folder, without installing them.
# apt gets lists of its own, so this needs no root and changes nothing else on the machine.
set -eu
folder=$1 architecture=$2
shift 2
[ "$architecture" != native ] || architecture=$(dpkg --print-architecture)

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$folder"
: >"$state/status"

apt() {
	(cd "$state" && apt-get -qq -o Dir::State::Lists="$state/lists" -o Dir::State::Status="$state/status" \
		-o Dir::Cache="$state" -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
		-o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=3 "$@")
}

# One broken source is no reason to stop; if it matters, the download says so.
apt update || true
apt download "$@"
for package in "$state"/*.deb; do
	dpkg-deb --extract "$package" "$folder"
done
