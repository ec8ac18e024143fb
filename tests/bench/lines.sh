#!/bin/bash
# `run` beside heaptrack, on a program with over 100 MB of debug information that hardly runs.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

UNITS=600
# shellcheck disable=SC2034,SC2054 # in_turns reads these, and the comma is callblame's
USUAL=("$CALLBLAME" run -- ./program) NAMED=("$CALLBLAME" run --watch allocations,main -- ./program) \
	HEAPTRACK=(sh -c 'heaptrack -o heap ./program && heaptrack_print heap.*')

# With every symbol made local, one object can be linked many times.
compile unit.o large_unit.cc -O2 -g -fno-gnu-unique -c
ld -r --force-group-allocation -o whole.o unit.o
objcopy --keep-global-symbol=none whole.o
objcopy --remove-section=.init_array whole.o idle.o
gcc -g -c -xc -o main.o - <<<'int main(void) { return 0; }'

# link BUSY: a program in which that many of the units allocate.
link() {
	local objects=() i
	for ((i = 0; i < UNITS; i++)); do
		if ((i < $1)); then objects+=(whole.o); else objects+=(idle.o); fi
	done
	g++ -o program main.o "${objects[@]}"
}

for busy in $UNITS $((UNITS / 10)); do
	link "$busy"
	megabytes=$(size -A program | awk '/^\.debug/ { sum += $2 } END { print int(sum / 2 ^ 20) }')
	heading "lines: $megabytes MB of debug information; $busy of $UNITS units allocate"
	"$CALLBLAME" run --format json -- ./program 2>/dev/null | jq -e '.tables[0].rows[0].line' >/dev/null
	read -r ours named theirs < <(in_turns 5 USUAL NAMED HEAPTRACK)
	ratio "callblame run / heaptrack and heaptrack_print" "$ours" "$theirs" "<= 0.5"
	ratio "the same with a watch by name" "$named" "$theirs" "<= 0.4"
	figure "peak memory" "$(peak_mb "$CALLBLAME" run -- ./program) MB"
done
