#!/bin/bash
# `run` on thousands of threads, and its room after very many processes and libraries.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

compile crowd crowd.c -O2 -g
compile library.so loaded_library.c -O2 -g -shared -fPIC -DNAME=in_library -DCOUNT=1
RUN=("$CALLBLAME" run -o report)

heading "run: many threads"
# Blocks of this size take the lock of one of glibc's few arenas. A thread that is preempted with it
# stalls the others, with or without callblame, so an arena to each thread is timed too.
busy=(./crowd busy_threads) apart=(env MALLOC_ARENA_MAX=1024)
# shellcheck disable=SC2034 # in_turns reads these
two=("${RUN[@]}" -- "${busy[@]}" 2 20000000) thousand=("${RUN[@]}" -- "${busy[@]}" 1000 20000000) \
	thousand_apart=("${apart[@]}" "${RUN[@]}" -- "${busy[@]}" 1000 20000000) \
	bare_two=("${busy[@]}" 2 20000000) bare_thousand=("${busy[@]}" 1000 20000000) \
	bare=(./crowd live_threads 8000) live=("${RUN[@]}" -- ./crowd live_threads 8000)
read -r on_two on_thousand in_arenas two_alone thousand_alone alone recorded \
	< <(in_turns 7 two thousand thousand_apart bare_two bare_thousand bare live)
ratio "allocations of 8 KiB: 1,000 threads / 2" "$on_thousand" "$on_two" "<= 1.5"
ratio "the same for the bare program" "$thousand_alone" "$two_alone"
ratio "the same under run, with an arena to each thread" "$in_arenas" "$on_two"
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
