#!/bin/bash
# Holds the counts and the added time of `run` against heaptrack's, on Debian's own programs.
set -euo pipefail
ROOT=$PWD
# shellcheck source=tests/programs/build.bash
source tests/programs/build.bash
# shellcheck source=tests/programs/workloads.bash
source tests/programs/workloads.bash
cd "$TMPDIR"

# milliseconds COMMAND...
milliseconds() {
	local start=${EPOCHREALTIME/./}
	"$@" >out 2>&1
	echo $(((${EPOCHREALTIME/./} - start) / 1000))
}

# compare NAME COMMAND...: heaptrack's own libstdc++ makes a few calls.
compare() {
	local bare ours theirs counted expected verdict=ok
	"${@:2}" >out
	bare=$(milliseconds "${@:2}")
	ours=$(milliseconds "$BUILD/callblame" run --format json -o report -- "${@:2}")
	theirs=$(milliseconds heaptrack -o trace "${@:2}")
	expected=$(awk '$1 == "allocations:" { print $2 }' out)
	counted=$(jq '.tables[] | select(.title == "allocations") | .totals.calls' report)
	((counted <= expected && expected - counted < 10 && 4 * (ours - bare) <= theirs - bare)) || verdict="not ok"
	echo "$verdict $1: $counted calls, heaptrack $expected; bare $bare ms, run $ours ms, heaptrack $theirs ms;" \
		"run adds $((100 * (ours - bare) / (theirs - bare)))% of what heaptrack does"
	[[ $verdict == ok ]] || status=1
}

# The first use of a file waits for the host.
"$BUILD/callblame" run -- jq -n 1 >out 2>&1
heaptrack -o trace jq -n 1 >out 2>&1
export PYTHONMALLOC=malloc PYTHONHASHSEED=0
status=0
for name in sqlite3 jq python3; do
	workload $name 2
	# heaptrack does not follow an exec.
	while [[ ${work[0]} == env || ${work[0]} == *=* ]]; do work=("${work[@]:1}"); done
	compare $name "${work[@]}"
done
compare threads "$(sample malloc_loop.c -O2)" 2 50000
exit $status
