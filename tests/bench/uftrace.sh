#!/bin/bash
# The reader and the plugin on a trace of the JSON program, beside uftrace's own routes.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

program=$(json_program -O0 -pg)

# trace DIRECTORY [OPTION...] PROGRAM [ARG...]
trace() {
	LD_BIND_NOW=1 uftrace record -b 4m -d "$@" >/dev/null
}

megabytes() {
	du -cm --apparent-size "$1"/[0-9]*.dat | awk 'END { print $1 }'
}

# beside_cat DIRECTORY [TARGET]: leaves the reader's time in $reader.
beside_cat() {
	# shellcheck disable=SC2034 # in_turns reads these
	local direct=("$CALLBLAME" "$1") copied=(cat "$1"/[0-9]*.dat) cat
	read -r reader cat < <(in_turns 15 direct copied)
	ratio "reader / cat" "$reader" "$cat" "${2-}"
}

trace plain "$program" "$JSON_FILE" 4
heading "uftrace: $(($(stat -c %s plain/[0-9]*.dat) / 16)) records, $(megabytes plain) MB"
beside_cat plain "<= 1.5"
ratio "uftrace report / reader" "$(seconds 3 uftrace report -d plain)" "$reader" ">= 25"
python=$(WARMUP=0 seconds 1 uftrace script -d plain -S "$ROOT/tests/bench/baseline.py")
ratio "Python script / reader" "$python" "$reader" ">= 150"
ratio "Python script / plugin" "$python" "$(WARMUP=0 seconds 1 uftrace script -d plain -S "$LOADER")" ">= 1.8"
figure "reader's peak memory, MB (target: under 64)" "$(peak_mb "$CALLBLAME" plain)"

trace tenfold "$program" "$JSON_FILE" 40
ratio "ten times the trace: time" "$(seconds 10 "$CALLBLAME" tenfold)" "$(seconds 20 "$CALLBLAME" plain)" "<= 11"
ratio "ten times the trace: memory" "$(peak_mb "$CALLBLAME" tenfold)" "$(peak_mb "$CALLBLAME" plain)"
rm -r plain

# compare DIRECTORY TITLE [TARGET]
compare() {
	heading "uftrace, $2: $(megabytes "$1") MB"
	beside_cat "$1" "${3-}"
	ratio "uftrace report / reader" "$(WARMUP=0 seconds 1 uftrace report -d "$1")" "$reader"
	ratio "reader on one core / on all" "$(seconds 10 taskset -c 0 "$CALLBLAME" "$1")" "$reader"
	figure "reader's peak memory, MB" "$(peak_mb "$CALLBLAME" "$1")"
	rm -r "$1"
}

compare tenfold "ten times the trace" "<= 1.5"

trace arguments -a "$(json_program -O0 -pg -g)" "$JSON_FILE" 4
compare arguments "with every argument and return value" "<= 3"

compile json_threads json_threads.cc -O0 -pg
trace threads ./json_threads /usr/share/iso-codes/json/iso_639-5.json 32
compare threads "32 threads"
