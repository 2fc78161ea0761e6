#!/bin/sh
# unpack.sh [-s SUITE] [-o PATTERN] FOLDER ARCHITECTURE|native PACKAGE...: unpacks Debian packages into a folder,
# without installing them. apt gets lists of its own, so this needs no root and changes nothing else on the machine.
#   -s  takes them from another release of Debian, at the mirror that this system uses
#   -o  unpacks only the files that match
# A package named as NAME/depends stands for the first one that it depends on, as a kernel's metapackage does.
set -eu
suite='' only='*'
while getopts s:o: option; do
	case $option in
	s) suite=$OPTARG ;;
	o) only=$OPTARG ;;
	*) exit 2 ;;
	esac
done
shift $((OPTIND - 1))
folder=$1 architecture=$2
shift 2
[ "$architecture" != native ] || architecture=$(dpkg --print-architecture)

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$folder"
: >"$state/status"
cat >"$state/apt.conf" <<-END
	Dir::State::Lists "$state/lists"; Dir::State::Status "$state/status"; Dir::Cache "$state";
	APT::Architecture "$architecture"; APT::Architectures "$architecture";
	APT::Sandbox::User "$(id -un)"; Acquire::Languages "none"; Acquire::Retries "3";
END

if [ -n "$suite" ]; then
	# shellcheck disable=SC2016 # apt expands it
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1)
	[ -n "$mirror" ] || {
		echo "apt knows no mirror of Debian to take $suite from; on Debian, run apt-get update." >&2
		exit 1
	}
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
	echo "Dir::Etc::SourceList \"$state/sources.list\"; Dir::Etc::SourceParts \"-\";" >>"$state/apt.conf"
fi

apt() {
	(cd "$state" && apt-get -qq -c apt.conf "$@")
}

# One broken source is no reason to stop; if it matters, the download says so.
apt update || true
for package; do
	shift
	case $package in
	*/depends)
		package=$(apt-cache -c "$state/apt.conf" depends "${package%/*}" | awk '/Depends:/ { print $2; exit }')
		;;
	esac
	set -- "$@" "$package"
done
apt download "$@"
for package in "$state"/*.deb; do
	dpkg-deb --fsys-tarfile "$package" | tar -x -C "$folder" --wildcards "$only"
done
