#!/bin/sh
# deb.sh FOLDER VERSION OUTPUT: packs the tree installed in FOLDER/debian/selfprof as a Debian package.
# MAINTAINER, as "Name <address>", defaults to git's user or else to the last commit's author.
set -eu
umask 022
folder=$1 version=$2 output=$3
root=$folder/debian/selfprof
architecture=$(dpkg --print-architecture)

if [ -z "${MAINTAINER:-}" ]; then
	if name=$(git config user.name 2>/dev/null) && address=$(git config user.email); then
		MAINTAINER="$name <$address>"
	elif ! [ -e .git ] || ! MAINTAINER=$(git log -1 --format='%an <%ae>'); then
		MAINTAINER="$(id -un) <$(id -un)@localhost>"
	fi
fi
if [ -z "${SOURCE_DATE_EPOCH:-}" ] && [ -e .git ]; then
	SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
	export SOURCE_DATE_EPOCH
fi

# The library keeps its symbols, so that its frames have names in a host's backtrace.
strip --remove-section=.comment "$root/usr/bin/selfprof"
strip --strip-debug "$root"/usr/lib/*/libselfprof.so."$version" "$root"/usr/lib/*/libselfprof-*.so
gzip -9n "$root"/usr/share/man/*/*
mv "$root/usr/share/doc/selfprof/LICENSE" "$root/usr/share/doc/selfprof/copyright"

mkdir -p "$root/DEBIAN"
echo "libselfprof 0 selfprof (>= $version)" >"$root/DEBIAN/shlibs"
echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
(cd "$root" && find usr -type f | LC_ALL=C sort | xargs md5sum) >"$root/DEBIAN/md5sums"

printf 'Source: selfprof\n\nPackage: selfprof\nArchitecture: any\n' >"$folder/debian/control"
linked=$(cd "$folder" && dpkg-shlibdeps -O -xselfprof debian/selfprof/usr/bin/selfprof \
	debian/selfprof/usr/lib/*/libselfprof.so."$version")

# dpkg-shlibdeps cannot see what is loaded at run time, so these are found from the headers' packages.
runtime_of() {
	dpkg-query -W -f '${Depends}\n' "$1-dev" | grep -oE "$1[0-9][a-z0-9]*" | head -n 1 | grep .
}
unwind=$(runtime_of libunwind) pfm=libpfm4 capstone=$(runtime_of libcapstone) debuginfod=$(runtime_of libdebuginfod)

cat >"$root/DEBIAN/control" <<END
Package: selfprof
Version: $version
Architecture: $architecture
Maintainer: $MAINTAINER
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f 1)
Depends: ${linked#shlibs:Depends=}, $unwind, $pfm, $capstone
Recommends: $debuginfod
Section: devel
Priority: optional
Description: profiler that needs no root, no rebuild and no perf
 Preloaded into a program, libselfprof samples its stacks from the inside.
 The selfprof command turns the samples into reports and flame graphs.
 The library also has a C API for perf events that signal on overflow.
END
dpkg-deb --root-owner-group --build "$root" "$output/selfprof_${version}_$architecture.deb"
