#!/bin/sh
# make.sh FOLDER VERSION COMMAND...: writes the manual pages from the command's --help and from the Markdown
# manual, so that they cannot drift from either. Run it from the top of the tree.
set -eu
folder=$1 version=$2
shift 2

# page CONVERTER NAME SECTION SUMMARY SEE-ALSO
page() {
	mkdir -p "$folder/man$3"
	LC_ALL=C awk -v page="$2" -v number="$3" -v summary="$4" -v others="$5" -v version="$version" \
		-f packaging/man/roff.awk -f "packaging/man/$1.awk" >"$folder/man$3/$2.$3"
}

rm -rf "$folder"
page markdown libselfprof 3 "perf events for a program that monitors itself" "selfprof(1), selfprof-events(7)" <docs/api.md
page markdown selfprof-events 7 "the names of events" "selfprof-list(1), libselfprof(3)" <docs/events.md
page markdown selfprof-env 7 "the settings of libselfprof.so" "selfprof(1), selfprof-record(1)" <env.md

if ! usage=$("$@" --help); then
	echo "The command does not run here, so it gets no manual pages; set EMULATOR to run a cross build." >&2
	exit 0
fi
commands=$(echo "$usage" | sed -n '/^Commands:$/,/^$/s/^  //p')
others=$(echo "$commands" | awk '{ printf "selfprof-%s(1), ", $1 }')
printf '%s\n' "$usage" | page help selfprof 1 "find where a program spends its time" \
	"${others}libselfprof(3), selfprof-env(7), selfprof-events(7)"
echo "$commands" | while read -r name summary; do
	text=$("$@" "$name" --help)
	printf '%s\n' "$text" | page help "selfprof-$name" 1 "$summary" "selfprof(1), selfprof-env(7)"
done
