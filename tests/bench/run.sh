#!/bin/bash
# The whole cost of `callblame run`, report included, beside the bare program and heaptrack.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

# measure FLAG REPEAT
measure() {
	local work=("$(json_program "$1")" "$JSON_FILE" "$2") bare ours heaptrack plain stacks
	heading "run: the JSON program at $1, parsing $2 times"
	bare=$(seconds 5 "${work[@]}")
	ours=$(seconds 3 "$CALLBLAME" run -- "${work[@]}")
	heaptrack=$(seconds 3 bash -c 'heaptrack -o heap "$@" && heaptrack_print heap.*' - "${work[@]}")
	plain=$(seconds 3 uftrace record -P . -l "${work[@]}")
	rm -rf uftrace.data uftrace.data.old
	ratio "run / bare program" "$ours" "$bare"
	ratio "heaptrack and heaptrack_print / bare program" "$heaptrack" "$bare"
	ratio "uftrace record -P . -l, no report / bare program" "$plain" "$bare"
	ratio "run / heaptrack and heaptrack_print" "$ours" "$heaptrack"
	"$CALLBLAME" run --keep kept -- "${work[@]}" >/dev/null 2>&1
	figure "size of the recording" "$(du -sh kept | cut -f1)"
	rm -r kept
	if ((EUID == 0)); then
		for stacks in dwarf fp; do
			ratio "run --perf --call-graph $stacks / bare program" \
				"$(seconds 3 "$CALLBLAME" run --perf --call-graph $stacks -- "${work[@]}")" "$bare"
		done
	else
		figure "run --perf" "SKIPPED, needs root"
	fi
}

measure -O2 100
measure -O0 10
