#!/bin/sh
# deps.sh [GOAL...]: installs the Debian packages that building, and those make goals, still lack.
# On other systems it names them.
set -eu
lists=$(dirname "$0")/packages

packages_of() {
	[ -f "$lists/$1.txt" ] || return 0
	sed 's/#.*//' "$lists/$1.txt" | while read -r word; do
		case $word in
		@*) packages_of "${word#@}" ;;
		?*) echo "$word" ;;
		esac
	done
}

wanted=$(for goal in build "$@"; do packages_of "$goal"; done | sort -u)

if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
	echo "This is not Debian. Install your system's counterparts of these packages:"
	echo "$wanted" | sed 's/^/  /'
	exit 0
fi

missing=
architecture=$(dpkg --print-architecture)
for package in $wanted; do
	dpkg-query -W -f '${db:Status-Status} ${Architecture}\n' "$package" 2>/dev/null |
		grep -qxE "installed ($architecture|all)" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

sudo=
if [ "$(id -u)" != 0 ]; then
	if ! command -v sudo >/dev/null; then
		echo "Packages are missing, and there is no sudo. As root, run: apt-get install$missing" >&2
		exit 1
	fi
	sudo=sudo
fi

apt() {
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 \
		-o Dpkg::Use-Pty=0 "$@" </dev/null
}

echo "Installing$missing"
# One broken source is no reason to stop; if it matters, the install says so.
apt update || true

# A derivative of Debian may lack a package that only some tests use. Those tests then skip.
set --
for package in $missing; do
	if packages_of build | grep -qxF "$package" ||
		LC_ALL=C apt-cache policy "$package" | grep -q 'Candidate: [^(]'; then
		set -- "$@" "$package"
	else
		echo "There is no package $package for this system; going on without it." >&2
	fi
done
[ $# = 0 ] || apt install -y --no-install-recommends "$@" >/dev/null
