#!/bin/bash
# `run` on thousands of threads, and its room after very many processes and libraries.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

compile crowd crowd.c -O2 -g
compile library.so loaded_library.c -O2 -g -shared -fPIC -DNAME=in_library -DCOUNT=1
RUN=("$CALLBLAME" run -o report)

heading "run: many threads"
# shellcheck disable=SC2034 # in_turns reads these
two=("${RUN[@]}" -- ./crowd busy_threads 2 20000000) thousand=("${RUN[@]}" -- ./crowd busy_threads 1000 20000000) \
	bare=(./crowd live_threads 8000) live=("${RUN[@]}" -- ./crowd live_threads 8000)
read -r on_two on_thousand alone recorded < <(in_turns 7 two thousand bare live)
ratio "allocations of 8 KiB: 1,000 threads / 2" "$on_thousand" "$on_two" "<= 1.5"
ratio "8,000 live threads: run / bare program" "$recorded" "$alone" "<= 1.5"

# flat LABEL MODE WORD...: the words come between `run` and the program.
flat() {
	local count peaks=()
	for count in "${MANY:-100000}" 5000; do
		rm -f kept
		# A shared file of 64 MiB holds 4,096 chunks.
		peaks+=("$(ulimit -f 65536 && peak_mb "${RUN[@]}" --watch malloc --focus once --format json "${@:3}" ./crowd "$2" "$count" ./library.so)")
		[[ $(jq '.tables[0].totals.calls' report) == "$count" ]]
	done
	ratio "$1" "${peaks[@]}" "<= 1.25"
}

heading "run: peak memory after 100,000 / after 5,000, one at a time"
for mode in forks execs dlopens; do
	flat "$mode" $mode --
	flat "$mode, with --keep" $mode --keep kept --
	((EUID)) || flat "$mode, in a PID namespace" $mode -- unshare --pid --fork
done
