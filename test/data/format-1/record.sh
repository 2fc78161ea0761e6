#!/bin/sh
# Records the dumps here with a build of release 0.1.0, and keeps that build's JSON export beside each.
# They are never made again: this says how they came about.
#
#     unshare --mount --uts sh record.sh RELEASE-TREE
#
# The namespaces give the dumps a neutral host name and neutral paths.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
release=$1
mount -t tmpfs tmpfs /opt
hostname host
mkdir /opt/app /opt/nothing
cd /opt/app
cp "$here/subject.c" "$release/test/hosts/host.h" .
cp "$release/build/libselfprof.so" libselfprof.so.0
gcc -O2 -g -pthread -fno-optimize-sibling-calls -I"$release/include" subject.c ./libselfprof.so.0 \
	-Wl,-rpath,/opt/app -o subject

record() {
	name=$1 job=$2
	shift 2
	env -i LD_PRELOAD=/opt/app/libselfprof.so.0 SELFPROF_LOG=off SELFPROF_OUTPUT="$name" "$@" ./subject "$job" ||
		[ "$name" = killed ]
	[ "$name" != sealed ] || "$release/build/selfprof" seal "$name"
	"$release/build/selfprof" export -f json --symfs /opt/nothing "$name" >"$name/released.json" 2>/dev/null
	cp -r "$name" "$here"
}

record cpu plain
record wall plain SELFPROF_EVENTS=wall
record counters plain SELFPROF_COUNTERS=page-faults,task-clock SELFPROF_COUNTER_INTERVAL=20ms
record labels labels
record rotated long SELFPROF_EVENTS=wall SELFPROF_ROTATE=100ms SELFPROF_FREQ=500
record flight long SELFPROF_KEEP=100ms
record sealed plain
record killed killed
