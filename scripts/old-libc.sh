#!/bin/sh
# old-libc.sh FOLDER: puts glibc 2.28 there, from conda-forge, with a gcc and a g++ in FOLDER/wrappers whose
# programs run on it. The system's C++ and unwinding libraries need a newer glibc, so those come too.
set -eu
folder=$1
sysroot=$folder/system/x86_64-conda-linux-gnu/sysroot
libraries=$sysroot/lib64:$folder/system/lib

micromamba create --quiet --yes --prefix "$folder/system" --override-channels --channel conda-forge \
	sysroot_linux-64=2.28 libgcc libstdcxx
mkdir -p "$folder/wrappers" "$folder/include"
find /usr/include -maxdepth 2 -name 'libunwind*.h' -exec cp {} "$folder/include" \;

# Only a program gets the search path, in the old form that its libraries inherit. libselfprof.so can then
# also be loaded by the system's programs, which some hosts start. A host that asks for the new form still
# finds libpthread, by needing it itself.
for compiler in gcc g++; do
	cat >"$folder/wrappers/$compiler" <<-END
		#!/bin/sh
		case " \$* " in
		*" -shared "*) ;;
		*) set -- -Wl,--dynamic-linker=$sysroot/lib64/ld-2.28.so,--disable-new-dtags,-rpath,$libraries \\
			-Wl,--push-state,--no-as-needed -lpthread -Wl,--pop-state "\$@" ;;
		esac
		exec $(command -v $compiler) --sysroot=$sysroot -B$sysroot/usr/lib64 -L$sysroot/lib64 -L$folder/system/lib \\
			-idirafter $folder/include "\$@" -Wl,--as-needed,-rpath-link,$libraries -ldl -lrt
	END
	chmod +x "$folder/wrappers/$compiler"
done
