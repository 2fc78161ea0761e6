# Bash completion for selfprof. It asks the command for its words, so it cannot drift from them.

# The first word of each indented line in the block of --help that opens with a heading.
_selfprof_block() {
	sed -n "/^$1.*:\$/,/^\$/s/^  \\([^ ][^ ]*\\).*/\\1/p"
}

_selfprof_offer() {
	local word
	while read -r word; do
		[[ $word && $word == "$1"* ]] && COMPREPLY+=("$word")
	done
	return 0
}

_selfprof_events() {
	"$1" list software hardware cache 2>/dev/null | sed -n 's/^  \([^ ]*\)  *\(yes\|counts only\) .*/\1/p'
}

# With no words of its own, it leaves file names to the shell.
_selfprof() {
	local program=${1/#\~/$HOME} current=$2 previous=$3 command=${COMP_WORDS[1]} help i
	COMPREPLY=()

	if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
		_selfprof_offer "$current" < <("$program" --help 2>/dev/null | _selfprof_block Commands; printf '%s\n' --help --version)
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		[[ $command == record ]] && ((i == COMP_CWORD - 1)) && mapfile -t COMPREPLY < <(compgen -c -- "$current")
		return 0
	done

	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
	help=$("$program" "$command" --help 2>/dev/null)
	if [[ $current == -* ]]; then
		_selfprof_offer "$current" < <(sed -n 's/^  \(-., \|    \)\(--[^ ]*\).*/\2/p' <<<"$help")
	elif [[ $command == list || $previous == --event || $previous == --events || $previous == --counters ]]; then
		_selfprof_offer "$current" < <(_selfprof_events "$program")
	elif [[ $previous == --format || $previous == -f ]]; then
		_selfprof_offer "$current" < <("$program" export --help 2>/dev/null | _selfprof_block Formats)
	elif [[ $command == ctl ]]; then
		_selfprof_offer "$current" < <(_selfprof_block Actions <<<"$help")
	fi
}

complete -o default -o bashdefault -F _selfprof selfprof
