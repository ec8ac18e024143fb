# --help, the manual page, the completion and docs/settings.md say what the tables in the code say.
# bats file_tags=once
# shellcheck disable=SC2016,SC2317 # backquotes are Markdown's; each_setting calls check

load common

setup_file() {
	export TABLE=$BATS_FILE_TMPDIR/table PAGE=$BATS_FILE_TMPDIR/page
	"$BUILD/interface" >"$TABLE"
	LC_ALL=C MANWIDTH=1000 man --warnings -l "$BUILD/callblame.1" >"$PAGE" 2>"$PAGE.warnings"
}

# A set of words from standard input, on one line.
set_of() {
	tr -s ' \n' '\n' | sed '/^$/d' | sort -u | paste -sd ' '
}

# names KIND
names() {
	awk -F'|' -v kind="$1" '$1 == kind { print $2 }' "$TABLE"
}

choices_of() {
	awk -F'|' -v name="$1" '$1 == "setting" && $2 == name { print $4 }' "$TABLE"
}

# flags KIND...: every flag that they take.
flags() {
	echo --env --help --version
	awk -F'|' -v kinds=" $* " 'index(kinds, " " $1 " ") {
		print "--" $2
		if ($5 == "yes") print "--no-" $2
	}' "$TABLE"
}

all_flags() {
	# shellcheck disable=SC2046 # a list of words
	flags setting $(names command) | set_of
}

# Every flag in a text.
flags_in() {
	sed -E 's/--\[no-\]([a-z-]+)/--\1 --no-\1/' | grep -oE -- '--[a-z][a-z-]*' | set_of
}

# each_setting FUNCTION: calls it with NAME ARGUMENT CHOICES DEFAULT.
each_setting() {
	local name argument choices default count=0
	while IFS='|' read -r _ name argument choices default; do
		"$1" "$name" "$argument" "$choices" "$default"
		((++count))
	done < <(grep '^setting|' "$TABLE")
	((count > 10))
}

# offered WORD...: what Tab offers for the last word.
offered() {
	PATH=${CALLBLAME%/*}:$PATH bash -c '
		source /usr/share/bash-completion/bash_completion
		source "$0"
		compopt() { :; }
		COMP_LINE="callblame $*" COMP_POINT=${#COMP_LINE}
		read -ra COMP_WORDS <<<"${COMP_LINE//=/ = }"
		[[ ${!#} ]] || COMP_WORDS+=("")
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		_callblame
		printf "%s\n" "${COMPREPLY[@]}"
	' "$ROOT/scripts/completion.bash" "$@" | set_of
}

@test "--help has every command, flag and choice, and no others" {
	run -0 --separate-stderr "$CALLBLAME" --help
	agree "$(flags_in <<<"$output")" "$(all_flags)"
	agree "$(sed -nE 's/^ {7}callblame ([a-z]+) .*/\1/p' <<<"$output")" "$(names command)"
	check() {
		[[ $3 ]] || return 0
		same "$(sed -n "/^  --$1 $2 /,/^  -/s/^    //p" <<<"$output" | xargs)" "${3// /, }"
	}
	each_setting check
	same "$(awk 'length > 80' <<<"$output")" ""
}

@test "the examples in --help and in the manual page are understood" {
	local words count=0
	while read -ra words; do
		# --help ends the parsing, which has seen all that came before it.
		run -0 "$CALLBLAME" "${words[@]:1}" --help
		((++count))
	done < <({
		"$CALLBLAME" --help | sed -n '/^Examples:/,/^$/p'
		sed -n '/^EXAMPLES/,$p' "$PAGE"
	} | sed -nE 's/^ +(callblame .*)/\1/p' | sed -E 's/(  | -- ).*//')
	((count > 10))
}

@test "the manual page has every command, report, flag, choice and default, and no others" {
	same "$(<"$PAGE.warnings")" ""
	has "$(tail -n 1 "$PAGE")" "$("$CALLBLAME" --version)"
	agree "$(grep -E '^ {7}--' "$PAGE" | flags_in)" "$(all_flags)"
	agree "$(sed 's/--dlarg\|--dlfilter//g' "$PAGE" | flags_in)" "$(all_flags)"
	entries() {
		sed -nE "/^$1/,/^[A-Z]/s/^ {7}([a-z]+)$/\1/p" "$PAGE" | set_of
	}
	agree "$(entries COMMANDS)" "$(names command | set_of)"
	agree "$(entries REPORTS)" "$(choices_of report | set_of)"
	check() {
		local entry
		entry=$(sed -nE "/^ {7}--$1([ ,]|$)/,/^$/p" "$PAGE" | tr -s ' ')
		[[ ! $3 ]] || same "${entry%%$'\n'*}" " --$1 ${3// /|}"
		if [[ $2 && $4 ]]; then
			has "$entry" "Default: $4."
		else
			lacks "$entry" "Default:"
		fi
	}
	each_setting check
}

@test "docs/settings.md has every setting, and neither it nor the example has a stale one" {
	local page=$ROOT/docs/settings.md expected
	expected=$(names setting | tr a-z- A-Z_ | set_of)
	agree "$(sed -nE 's/^\| `([A-Z_]+)` \|.*/\1/p' "$page" | grep -vx ENV | set_of)" "$expected"
	local key
	for key in $(grep -oP 'CALLBLAME_\K[A-Z_]+(?==)' "$ROOT/callblame.env.example" | set_of); do
		has " $expected ENV " " $key "
	done
	check() {
		local row choice
		row=$(grep "^| \`$(tr a-z- A-Z_ <<<"$1")\` |" "$page")
		for choice in $3; do
			has "$row" "\`$choice\`"
		done
		# The default watch list is too long for a row.
		[[ ! $4 || $1 == watch ]] || has "$row" "\`$4\`"
	}
	each_setting check
}

@test "the completion offers every command, flag and choice, and no others" {
	agree "$(offered '')" "$({ names command && choices_of report; } | set_of)"
	same "$(offered path '')" "perf uftrace"
	agree "$(offered --)" "$(flags setting | set_of)"
	local command
	for command in $(names command | grep -vx path); do
		agree "$(offered "$command" -- | flags_in)" "$(flags setting "$command" | set_of)"
	done
	check() {
		if [[ $2 ]]; then
			same "$(offered "--$1" '')" "$(set_of <<<"$3")"
			same "$(offered "--$1" value path '')" "perf uftrace"
		else
			same "$(offered "--$1" path '')" "perf uftrace"
		fi
	}
	each_setting check
}

@test "the completion follows =, lists, files and the program to run" {
	touch trace.folded
	same "$(offered --format=j)" json
	same "$(offered --report top,t)" "top,timeline top,top top,tree"
	same "$(offered tr)" "trace.folded tree"
	same "$(offered top tr)" trace.folded
	same "$(offered check --budget tr)" trace.folded
	same "$(offered run --keep tr)" trace.folded
	same "$(offered run --top=3 -- uftrac)" uftrace
	same "$(offered run --top 3 uftrac)" uftrace
	lacks "$(offered run -- true --dr)" --dry-run
}
