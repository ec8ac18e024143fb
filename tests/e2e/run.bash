# shellcheck shell=bash
# Helpers for the tests of `callblame run`.
# shellcheck disable=SC2154 # `run` sets output

teardown() {
	same "$(ls -A "$BATS_TEST_TMPDIR/tmp" 2>/dev/null)" ""
}

# record STATUS [OPTION...] -- PROGRAM...: leaves a JSON report in $output.
record() {
	local expected=$1
	shift
	mkdir -p tmp
	TMPDIR=$PWD/tmp run "-$expected" --separate-stderr \
		timeout -s KILL 60 "$CALLBLAME" run --format json --top 0 "$@"
}

# mine [VALUE]: the rows of `allocations` but for what libc and the loader do themselves, as for stdio
# in main().
mine() {
	rows allocations "$@" <<<"$output" | tr ' ' '\n' | grep -Ev '^(_|\[|<-|call_init|main=|f(open|dopen)|allocate_|dl_|calloc|pthread_)' | sort | xargs
}
