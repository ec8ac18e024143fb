#!/bin/bash
# Inside a machine, runs the lines of /share/tests.txt that are for its kind, and that no other
# machine has taken. Needs BUILD.
set -uo pipefail

# chosen FILE PATTERN: prints a filter for bats, which cannot leave tests out by name.
chosen() {
	[[ $2 == '!'* ]] || { echo "${2:-.}" && return; }
	sed -n 's/^@test "\(.*\)" {.*/\1/p' "$1" | grep -vE "${2#!}" | sed 's/[][().*+?|$]/./g; s/.*/^&$/' | paste -sd '|'
}

number=0
while read -r kind name filter; do
	job=/share/jobs/line$((++number))
	[[ $kind == "${HOSTNAME%[0-9]}" ]] || continue
	mkdir "$job" 2>/dev/null || continue
	case $name in
	unit/*) command=("$BUILD/$name") ;;
	*.bats) command=(bats --tap --timing --filter "$(chosen "$name" "$filter")" "$name") ;;
	*) command=("$name") ;;
	esac
	SECONDS=0 verdict=ok
	env --default-signal "${command[@]}" >"$job/log" 2>&1 </dev/null || verdict=FAILED
	count=$(grep -cE '^(ok |\[ +OK \])' "$job/log") || verdict=FAILED
	printf '%-6s %-45s %3d passed in %d s\n' "$verdict" "$name" "$count" "$SECONDS"
	grep '^ok .* # skip' "$job/log"
	[[ $name != *.sh || $verdict != ok ]] || cat "$job/log"
	if [[ $verdict == ok ]]; then touch "$job/passed"; else grep -vE '^(ok |\[ +(OK|RUN) +\])' "$job/log"; fi
done </share/tests.txt
