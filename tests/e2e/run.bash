# shellcheck shell=bash
# Shared by the tests of `callblame run`.
# shellcheck disable=SC2154,SC2034 # `run` sets output, and the variables are for the tests

# libstdc++'s emergency pool, which a function with no symbol allocates as the library loads.
# `table` gives it this name in place of its address.
POOL=_pool

teardown() {
	same "$(ls -A "$BATS_TEST_TMPDIR/tmp" 2>/dev/null)" ""
}

# record STATUS [OPTION...] -- PROGRAM...: leaves a JSON report in $output, and what the program
# printed in $stderr. ROUTE holds more options.
record() {
	local expected=$1
	shift
	mkdir -p tmp
	# shellcheck disable=SC2086 # a list of words
	TMPDIR=$PWD/tmp run "-$expected" --separate-stderr \
		timeout -s KILL "${RECORD_SECONDS:-300}" "$CALLBLAME" run ${ROUTE-} --format json --top 0 "$@"
}

# table [VALUE [TITLE]]: every row of a table in $output that has any of the value, by name; by
# default, of `allocations`. If IDLE holds the report of a run that only started up, this gives
# every difference from it.
table() {
	jq -r --arg value "${1:-calls}" --arg title "${2:-allocations}" --argjson idle "${IDLE:-null}" '
		def rows: .tables[]? | select(.title == $title) | .rows[]
			| {name: .name | sub("^libstdc[+]{2}[.]so[.0-9]*[+]0x[0-9a-f]+$"; "_pool"), amount: .[$value]};
		[rows, ($idle | rows | .amount |= -.)] | group_by(.name)
		| map({name: .[0].name, amount: map(.amount) | add} | select(.amount != 0))
		| map("\(.name)=\(.amount)") | join(" ")' <<<"$output"
}

# indirect: the rows of `allocations` in $output that have that mark.
indirect() {
	jq -r '[.tables[] | select(.title == "allocations") | .rows[] | select(.indirect).name] | sort | join(" ")' <<<"$output"
}

# printed: what the program itself wrote, of $stderr.
printed() {
	grep -v '^callblame: ' <<<"$stderr" || true
}

# unchanged [OPTION...] -- PROGRAM...: records it, and holds its output against its own when alone.
unchanged() {
	record 0 "$@"
	while [[ $1 != -- ]]; do shift; done
	agree "$(printed)" "$("${@:2}")"
	lacks "$stderr" warning
}

# use_recorder KIND: from here on, `run` loads the recorder in that folder of the build.
use_recorder() {
	mkdir -p "$1"
	cp "$CALLBLAME" "$BUILD/$1/callblame-recorder.so" "$1"
	CALLBLAME=$PWD/$1/callblame
}

# eventually COMMAND...: waits until it succeeds.
eventually() {
	for _ in {1..1000}; do
		"$@" && return
		sleep 0.02
	done
	return 1
}

# signalled SIGNAL WHOM MODE [OPTION...]: runs the puppet, and signals callblame or, as a terminal
# does, its group.
signalled() {
	mkdir -p tmp
	rm -f ready
	# shellcheck disable=SC2086 # a list of words
	TMPDIR=$PWD/tmp setsid "$CALLBLAME" run ${ROUTE-} --format json --top 0 "${@:4}" -- "$PUPPET" "$3" >out 2>err 3>&- &
	pid=$!
	eventually test -e ready
	if [[ $2 == group ]]; then kill "-$1" -- "-$pid"; else kill "-$1" "$pid"; fi
	status=0
	wait "$pid" || status=$?
	output=$(<out) stderr=$(<err)
}
