#!/bin/bash
# `run --sample`, report included, beside jemalloc's own profiler. Each is held against its own
# allocator's bare time.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/programs/workloads.bash
source "$ROOT/tests/programs/workloads.bash"

compile loop malloc_loop.c -O2 -g

# compare TITLE TARGET COMMAND...
compare() {
	local alone sampled with_jemalloc with_profiler
	heading "run --sample 512KiB: $1"
	# shellcheck disable=SC2034 # in_turns reads these
	local bare=("${@:3}") ours=("$CALLBLAME" run --sample 512KiB -- "${@:3}") \
		jemalloc=(env LD_PRELOAD=libjemalloc.so.2 "${@:3}") \
		profiler=(env LD_PRELOAD=libjemalloc.so.2 'MALLOC_CONF=prof:true,lg_prof_sample:19' "${@:3}")
	read -r alone sampled with_jemalloc with_profiler < <(in_turns "${ROUNDS:-7}" bare ours jemalloc profiler)
	ratio "run / bare program" "$sampled" "$alone" "<= $2"
	ratio "jemalloc's profiler / jemalloc" "$with_profiler" "$with_jemalloc"
}

for name in ${WORKLOADS:-json sqlite3 python3 jq perl 2 200}; do
	case $name in
	[0-9]*) compare "a loop of malloc and free on $name threads" 1.10 ./loop "$name" $((400000000 / name)) ;;
	*) workload "$name" 300 && compare "$name" 1.03 "${work[@]}" ;;
	esac
done
