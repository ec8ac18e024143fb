# shellcheck shell=bash
# Shared by the end-to-end tests. Each test runs in an empty folder with no settings.
# shellcheck disable=SC2034 # the variables are for the tests that load this file

bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
BUILD=${BUILD:-$ROOT/build}
# `make test` points this at the build with sanitizers for a second round, which leaves out
# the tests and files tagged "once".
CALLBLAME=${CALLBLAME:-$BUILD/callblame}
PLUGIN=$BUILD/callblame.so
LOADER=$ROOT/scripts/callblame.py
unset DEBUGINFOD_URLS
JSON_FILE=/usr/share/iso-codes/json/iso_3166-1.json
# shellcheck source=tests/programs/build.bash
source "$ROOT/tests/programs/build.bash"

# By default a sanitizer exits with 1, which would pass for a verdict of `check`.
export LSAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99

# A file with a setup of its own calls this first.
start_test() {
	unset "${!CALLBLAME_@}"
	cd "$BATS_TEST_TMPDIR" || return
	# Bash drops the status of a command in a pipeline, or in the $(...) of an argument. With these,
	# a crash there fails the test. Write `|| true` after a command that may fail.
	set -o pipefail
	trap 'exit 1' USR1
	ON_ERROR=(bats_error_trap failed_in_subshell)
	trap '${ON_ERROR[BASH_SUBSHELL > 0]} "${PIPESTATUS[@]}"' ERR
}

# failed_in_subshell STATUS...: 1 is an answer, as from grep, and 141 is SIGPIPE, as from head.
failed_in_subshell() {
	local status
	for status; do
		((status > 1 && status != 141)) || continue
		echo "status $status in a subshell, at line ${BASH_LINENO[0]} of ${BASH_SOURCE[1]/%*.src/the test}" >&2
		kill -USR1 $$
	done
}

setup() {
	start_test
}

# rows TITLE [VALUE] <JSON: one table's rows as "name=value name=value".
rows() {
	jq -r --arg title "$1" --arg value "${2:-calls}" \
		'.tables[] | select(.title == $title) | [.rows[] | "\(.name)=\(.[$value])"] | join(" ")'
}

# total TITLE [VALUE] <JSON
total() {
	jq -r --arg title "$1" --arg value "${2:-calls}" \
		'.tables[] | select(.title == $title) | .totals[$value]'
}

# Keeps the rest of the test on one CPU. Nothing then runs beside `perf record`, so it writes no
# record twice, and perf's own counts are right.
keep_to_one_cpu() {
	local shell=$BASHPID
	taskset -pc "$(taskset -pc "$shell" | grep -o '[0-9]*$')" "$shell" >/dev/null
}

# keep_on_time FILE PAUSES PROGRAM...: keeps a run of a program that pauses so many times, for as many
# milliseconds as one more argument says. The pauses double until they have swamped every stall of the
# machine, and each sixteenth of the timeline has a point.
keep_on_time() {
	local pause
	for pause in 100 200 400 800 1600 3200; do
		rm -rf "$1"
		"$CALLBLAME" run --keep "$1" -o /dev/null -- "${@:3}" $pause
		"$CALLBLAME" timeline --format json "$1" | jq -e --argjson limit $((pause * (2 * $2 + 1) * 500000)) '
			[0, .tables[0].rows[].time] | last < $limit
			and ([range(1; length) as $i | .[$i] - .[$i - 1]] | max) < last / 16' >/dev/null && return
	done
	fail "the machine stalled in every run of %s" "$3"
}

# fail FORMAT [ARG...]: its status is not 1, so that it counts in a subshell too.
fail() {
	# shellcheck disable=SC2059 # the caller's format
	printf "$1\n" "${@:2}" >&2
	return 3
}

# same ACTUAL EXPECTED
same() {
	[[ $1 == "$2" ]] || fail 'expected: %s\n     got: %s' "$2" "$1"
}

# agree ONE OTHER: `same` for the output of two commands, which would be equal if both were silent.
agree() {
	if [[ -n $1 ]]; then same "$1" "$2"; else fail 'expected some output, and got none'; fi
}

# has TEXT PART
has() {
	[[ -n $2 && $1 == *"$2"* ]] || fail 'expected to find: %s\n              in: %s' "$2" "$1"
}

# page_data [FILE]: the JSON inside a page.
page_data() {
	sed -n 's|^<script id="data"[^>]*>\(.*\)</script>$|\1|p' "$@" | base64 -d | gunzip
}

# lacks TEXT PART
lacks() {
	[[ $1 != *"$2"* ]] || fail 'did not expect: %s\n            in: %s' "$2" "$1"
}

build_id() {
	readelf -n "$1" | awk '/Build ID/ { print $3 }'
}

# needs_root WHY: skips loudly without the privilege.
needs_root() {
	((EUID == 0)) && return
	echo "# SKIPPED, needs root: $1" >&3
	skip "needs root: $1"
}
