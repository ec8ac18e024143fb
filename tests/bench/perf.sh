#!/bin/bash
# The command and the dlfilter beside perf's own readers, and the probes with no recording.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

SAMPLES=260000
ALLOCATING_ROUNDS=51

# record FILE FLAG... PROGRAM...
record() {
	perf record -q -N --no-bpf-event -m 16M -o "$@" >/dev/null 2>&1
}

samples() {
	perf script -i "$1" -G -F event 2>/dev/null | wc -l
}

describe() {
	heading "perf: $1, $(samples "$2") samples, $(($(stat -c %s "$2") >> 20)) MB"
}

frame_pointers() {
	local program command dlfilter script report
	program=$(json_program -O0)
	# A short trial tells how many rounds give that many samples on this machine.
	record trial.data -g -e cpu-clock:u -c 50000 "$program" "$JSON_FILE" 40
	record fp.data -g -e cpu-clock:u -c 50000 "$program" "$JSON_FILE" $((40 * SAMPLES / $(samples trial.data)))
	describe "frame pointers" fp.data
	# shellcheck disable=SC2034 # in_turns reads these
	local direct=("$CALLBLAME" top fp.data) printed=(perf script -i fp.data) \
		hosted=(perf script -i fp.data --dlfilter "$PLUGIN" --dlarg report=top) \
		reported=(perf report -i fp.data --stdio --no-children -g none)
	read -r command dlfilter script report < <(in_turns 7 direct hosted printed reported)
	ratio "perf report / callblame top" "$report" "$command" ">= 4"
	ratio "perf script / callblame top" "$script" "$command" ">= 20"
	ratio "perf script / dlfilter" "$script" "$dlfilter" ">= 3"
	figure "peak memory of callblame top" "$(peak_mb "$CALLBLAME" top fp.data) MB"
	figure "the same on $(samples trial.data) samples" "$(peak_mb "$CALLBLAME" top trial.data) MB"
	figure "peak memory of perf script" "$(peak_mb perf script -i fp.data) MB"
}

# untuned TITLE COMMAND...: large binaries with no frame pointers, and the kernel's frames too.
untuned() {
	local command report
	record untuned.data -g -e cpu-clock -F 10000 "${@:2}"
	describe "$1" untuned.data
	# shellcheck disable=SC2034 # in_turns reads these
	local direct=("$CALLBLAME" top untuned.data) \
		reported=(perf report -i untuned.data --stdio --no-children -g none)
	read -r command report < <(in_turns 5 direct reported)
	ratio "perf report / callblame top" "$report" "$command" ">= 2"
	rm untuned.data
}

other_programs() {
	untuned "clang as it is shipped" clang++ -O0 -c "$PROGRAMS/json.cc" -o /dev/null
	untuned "python3 as it is shipped" /usr/bin/python3 -c \
		'import ast, inspect, typing; [ast.dump(ast.parse(inspect.getsource(typing))) for _ in range(30)]'
}

tiny_input() {
	local dlfilter script
	compile search grep.cc -O0 -g
	record tiny.data -g -e cpu-clock:u -c 50000 ./search '[A-Z][a-z]+' "$JSON_FILE" 200
	describe "a tiny input" tiny.data
	# shellcheck disable=SC2034 # in_turns reads these
	local hosted=(perf script -i tiny.data --dlfilter "$PLUGIN") printed=(perf script -i tiny.data)
	read -r dlfilter script < <(in_turns 21 hosted printed)
	ratio "perf script / dlfilter" "$script" "$dlfilter" ">= 1"
}

large_program() {
	local command script
	record large.data --call-graph dwarf -e cpu-clock -F 10000 clang++ -O2 -c "$PROGRAMS/json.cc" -o /dev/null
	describe "DWARF stacks of clang" large.data
	# shellcheck disable=SC2034 # in_turns reads these
	local direct=("$CALLBLAME" top --no-inline large.data) printed=(perf script --no-inline -i large.data)
	read -r command script < <(in_turns 5 direct printed)
	ratio "perf script --no-inline / callblame top" "$script" "$command" ">= 6"
	figure "peak memory of callblame top" "$(peak_mb "$CALLBLAME" top large.data) MB"
}

inlined_frames() {
	record inlined.data --call-graph dwarf -e cpu-clock:u -F 10000 "$(json_program -O2 -g)" "$JSON_FILE" 1000
	describe "DWARF stacks with inlined frames and lines" inlined.data
	ratio "perf script / callblame top" "$(seconds 1 perf script -i inlined.data)" \
		"$(seconds 3 "$CALLBLAME" top --granularity line inlined.data)" ">= 10"
}

# live LABEL COMMAND...: the kernel's buffers are not in the resident size; they add 32 MB on up to 8 CPUs.
live() {
	/usr/bin/time -o usage.txt -f '%M %O' "${@:2}" >live.json 2>/dev/null
	figure "$1: $(total_allocations) allocations" \
		"$(awk '{ printf "%.1f MB of memory, %.1f MB written", $1 / 1024, $2 / 2048 }' usage.txt)"
	jq -r '.warnings[] | select(contains("lost")) | "    " + .' live.json
}

total_allocations() {
	jq '.tables[] | select(.title == "allocations") | .totals.calls' live.json
}

probes() {
	local program
	program=$(json_program -O2 -g)
	heading "perf: probes (target: no disk, under 100 MB)"
	((EUID == 0)) || { figure "SKIPPED" "needs root" && return; }
	live "run --perf" "$CALLBLAME" run --perf --format json -- "$program" "$JSON_FILE" $ALLOCATING_ROUNDS
	"$program" "$JSON_FILE" 1000000 >/dev/null &
	sleep 0.1
	live attach "$CALLBLAME" attach --format json --for 3s $!
	kill $!
}

# Name some of the parts to run those alone.
(($#)) || set -- frame_pointers other_programs tiny_input large_program inlined_frames probes
for part; do
	"$part"
	rm -f ./*.data
done
