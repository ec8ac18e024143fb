#!/bin/bash
# e2e.sh FILE...: runs files of end-to-end tests side by side, each with the command as users get it
# and then with the sanitizers. Failures are printed last. Needs BUILD and SANITIZED.
set -euo pipefail

LOGS=$(mktemp -d)
trap 'rm -r "$LOGS"' EXIT

# run_file ROUND FILE
# shellcheck disable=SC2317 # xargs calls it
run_file() {
	local name log options=() verdict=ok TIMEFORMAT='%0R s, of CPU %0U+%0S s'
	name="${2##*/} ($1)" log=$LOGS/$name
	if [[ $1 == sanitized ]]; then
		export CALLBLAME=$SANITIZED
		options=(--filter-tags '!once')
	fi
	# A job in the background starts with Ctrl-C ignored, which the tests of signals must not inherit.
	{ time env --default-signal bats --tap --timing "${options[@]}" "$2" >"$log" 2>&1 </dev/null; } 2>"$log.time" ||
		verdict=FAILED
	printf '%-6s %-40s %3d passed in %s\n' "$verdict" "$name" "$(grep -c '^ok' "$log")" "$(<"$log.time")"
	grep '^ok .* # skip' "$log"
	[[ $verdict == ok ]] || { echo "=== $name" && grep -v '^ok' "$log"; } >"$log.failed"
}

export LOGS
export -f run_file
# Two jobs for each core, since the tests of probes mostly wait for the kernel.
# shellcheck disable=SC2016 # for the inner shell
for file; do
	printf '%s\0' plain "$file" sanitized "$file"
done | xargs -0 -n 2 -P "${E2E_JOBS:-$((2 * $(nproc)))}" bash -c 'run_file "$@"' -

shopt -s nullglob
failed=("$LOGS"/*.failed)
((${#failed[@]})) || exit 0
cat "${failed[@]}"
echo "=== Failed:"
grep -H '^not ok' "${failed[@]}" | sed -E 's|^.*/(.*)\.failed:not ok [0-9]+|\1:|'
exit 1
