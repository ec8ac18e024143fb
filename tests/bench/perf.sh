#!/bin/bash
# The dlfilter beside perf's own ways to read about 200,000 samples of the JSON program.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

SAMPLES=200000
program=$(json_program -O0)

record() {
	perf record -q -N --no-bpf-event -g -e cpu-clock:u -c 50000 -m 16M "$program" "$JSON_FILE" "$1" >/dev/null
	perf script -G -F event | wc -l
}

# A short trial tells how many rounds give that many samples on this machine.
trial=$(record 20)
heading "perf: $(record $((20 * SAMPLES / trial))) samples, $(($(stat -c %s perf.data) >> 20)) MB"

dlfilter=$(seconds 5 perf script --dlfilter "$PLUGIN")
command=$(seconds 5 "$CALLBLAME" perf.data)
script=$(seconds 3 perf script)
report=$(seconds 3 perf report --stdio --no-children -g caller)
ratio "perf script / dlfilter" "$script" "$dlfilter" ">= 3"
ratio "perf script / callblame perf.data" "$script" "$command"
ratio "perf report / dlfilter" "$report" "$dlfilter"
figure "peak memory of perf with the dlfilter" "$(peak_mb perf script --dlfilter "$PLUGIN") MB"
figure "peak memory of perf script" "$(peak_mb perf script) MB"
