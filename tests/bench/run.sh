#!/bin/bash
# What `callblame run` adds to a program, report included, beside heaptrack and a plain unwinder.
# WORKLOADS narrows it to some programs.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/programs/workloads.bash
source "$ROOT/tests/programs/workloads.bash"

compile loop malloc_loop.c -O2 -g
compile counter.so unwinding_counter.c -O2 -shared -fPIC -l:libunwind.so.8

minus() {
	awk -v a="$1" -v b="$2" 'BEGIN { print a - b }'
}

# added RUNS COMMAND...: the seconds that `run` adds to it.
added() {
	local runs=$1
	shift
	minus "$(seconds "$runs" "$CALLBLAME" run "${OPTIONS[@]}" -- "$@")" "$(seconds "$runs" "$@")"
}

# compare TITLE COMMAND...
compare() {
	local bare ours heaptrack counter variables=()
	heading "run: $1"
	shift
	# heaptrack does not follow the exec in `env`.
	if [[ $1 == env ]]; then
		while shift && [[ $1 == *=* ]]; do variables+=("$1"); done
	fi
	# shellcheck disable=SC2034 # in_turns reads these
	local alone=(env "${variables[@]}" "$@") recorded=(env "${variables[@]}" "$CALLBLAME" run -- "$@") \
		unwound=(env "${variables[@]}" LD_PRELOAD="$PWD/counter.so" "$@") \
		tracked=(env "${variables[@]}" bash -c 'heaptrack -o heap "$@" && heaptrack_print heap.*' - "$@")
	read -r bare ours counter heaptrack < <(in_turns "${ROUNDS:-7}" alone recorded unwound tracked)
	rm heap.*
	ratio "run / bare program" "$ours" "$bare"
	ratio "heaptrack and heaptrack_print / bare program" "$heaptrack" "$bare"
	ratio "time added: heaptrack / run" "$(minus "$heaptrack" "$bare")" "$(minus "$ours" "$bare")" ">= 6"
	ratio "time added: unw_backtrace and a hash / run" "$(minus "$counter" "$bare")" "$(minus "$ours" "$bare")" ">= 2"
}

costs() {
	local one two fiber call rounds=30000000 OPTIONS=()
	heading "run: the cost of one call"
	one=$(added 5 ./loop 1 $rounds)
	two=$(added 5 ./loop 2 $rounds)
	fiber=$(added 5 ./loop 1 $rounds fiber)
	OPTIONS=(--watch watched)
	call=$(added 5 ./loop 1 $rounds watched)
	figure "an allocation and its free" "$(awk -v s="$one" -v n=$rounds 'BEGIN { printf "%.0f ns", s / n * 1e9 }')"
	ratio "with two busy threads / with one" "$two" "$one" "<= 1.3"
	ratio "on a fiber / on the thread's own stack" "$fiber" "$one" "<= 2"
	ratio "a watched function / an allocation" "$call" "$one" "<= 1"
}

quiet_programs() {
	local OPTIONS=() work=(awk 'BEGIN { for (i = 0; i < 3e7; i++) sum += i % 7; print sum }')
	heading "run: programs that hardly allocate"
	ratio "run / bare program" "$(seconds 7 "$CALLBLAME" run -- "${work[@]}")" "$(seconds 7 "${work[@]}")" "<= 1.03"
	ratio "start of a C program, in ms" "$(added 20 true)" 0.001 "<= 30"
	ratio "start of a C++ program, in ms" "$(added 20 "$(json_program -O2 -g)" "$JSON_FILE")" 0.001 "<= 30"
}

# against_bare LABEL TARGET ROUNDS COMMAND...
against_bare() {
	local bare ours
	# shellcheck disable=SC2034 # in_turns reads these
	local alone=("${@:4}") recorded=("$CALLBLAME" run -- "${@:4}")
	read -r bare ours < <(in_turns "$3" alone recorded)
	ratio "$1: run / bare" "$ours" "$bare" "<= $2"
}

short_processes() {
	heading "run: short processes"
	against_bare "clang --version" 3 15 clang --version
	echo 'AC_INIT([bench], [1]) AC_PROG_CC
		AC_CHECK_HEADERS([fcntl.h limits.h locale.h poll.h signal.h time.h wchar.h sys/mman.h])
		AC_CHECK_FUNCS([dup2 fork getcwd memchr mkdir mmap pipe2 poll select setenv strdup strtol])
		AC_OUTPUT' >configure.ac
	autoconf
	against_bare "a configure script" 1.3 "${ROUNDS:-7}" ./configure
}

live_blocks() {
	local blocks=20000000 bare ours
	heading "run: 20 million live blocks"
	bare=$(peak_mb ./loop 1 $blocks hold)
	ours=$(peak_mb "$CALLBLAME" run -- ./loop 1 $blocks hold)
	ratio "bytes for each" "$(minus "$ours" "$bare")" "$(awk -v n=$blocks 'BEGIN { print n / 2 ^ 20 }')" "<= 32"
}

for name in ${WORKLOADS:-json sqlite3 python3 jq perl clang clang-format node threads costs
	quiet_programs short_processes live_blocks}; do
	case $name in
	threads) compare "two threads in a loop of malloc and free" ./loop 2 10000000 ;;
	costs | quiet_programs | short_processes | live_blocks) "$name" ;;
	*) workload "$name" 100 && compare "$name" "${work[@]}" ;;
	esac
done
