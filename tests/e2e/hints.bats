#!/usr/bin/env bats
# How a row allocates: its lines, its via, and the hints under the table.

load common
load lines
load uftrace

# vias <JSON: the rows of hints.cc's own functions, by name, as "name/lines/via".
vias() {
	jq -r '[.tables[0].rows[] | select(.name | test("^(fill|reserved|append|scratch|mixed)$"))
		| "\(.name)/\(.lines // "")/\(.via // "")"] | sort | join(" ")'
}

# hints <JSON
hints() {
	jq -r '.tables[].hints[]? | "\(.kind) \(.name):\(.line) \(.via // "-") \(.size // "-") \(.saves[])"'
}

VIAS='append/1/ fill/1/std::vector::push_back mixed/2/ reserved/2/std::vector::reserve scratch/1/'

@test "a row has its lines and its via, in each format and when it is kept" {
	compile program hints.cc -O2 -g
	same "$("$CALLBLAME" run --keep kept --format json -- ./program | vias)" "$VIAS"
	same "$("$CALLBLAME" --format json kept | vias)" "$VIAS"
	run -0 "$CALLBLAME" --watch allocations --format tsv kept
	has "${lines[0]}" $'\tfile\tline\tlines\tvia'
	has "$output" "hints.cc"$'\t'"$(line_of hints.cc 'numbers.reserve')"$'\t2\tstd::vector::reserve'
	COLUMNS=200 run -0 "$CALLBLAME" --watch allocations kept
	has "$output" "hints.cc:$(line_of hints.cc 'numbers.reserve') (1 of 2 lines)  via std::vector::reserve"
	has "$output" "hints.cc:$(line_of hints.cc 'malloc(64)')"$'\n'
	has "$("$CALLBLAME" --granularity line --format json kept | jq -r '.tables[0].rows[].via')" strdup
}

@test "via is the outermost frame that blame passes, and the heaviest of those" {
	local deep
	deep=$(printf 'lib;%.0s' {1..100})
	printf '%s\n' 'main;copy;strdup;malloc 3' 'main;copy;malloc 2' 'main;own;strdup;malloc 1' \
		'main;own;malloc 2' "main;far;entry;${deep}malloc 7" "main;far;entry;${deep}calloc 1" \
		'main;grow;alloc::vec::Vec::push;alloc::raw_vec::finish_grow;realloc 6' >in.folded
	run -0 "$CALLBLAME" --skip 'runtime,lib,entry,alloc::*' --format json in.folded
	same "$(rows allocations via <<<"$output")" 'far=entry grow=alloc::vec::Vec::push copy=strdup own=null'
	has "$("$CALLBLAME" --skip 'runtime,alloc::*' in.folded)" 'grow  via Vec::push'
	same "$("$CALLBLAME" --own main --format json in.folded | rows allocations via)" 'main=far'
}

@test "uftrace's rows have a via, in the reader and in the plugin, but no count of lines" {
	compile program hints.cc -O0 -g -pg
	record ./program
	both --watch allocations
	same "$(vias <<<"$output")" 'append// fill//std::vector::push_back mixed// reserved//std::vector::reserve scratch//'
}

@test "perf's rows have lines, a via and hints, in the dlfilter too" {
	needs_root "probes"
	export HOME=$PWD
	compile program hints.cc -O2 -g
	sh -c "$("$CALLBLAME" run --perf --call-graph dwarf,1024 --dry-run -- ./program)"
	same "$("$CALLBLAME" --format json perf.data | vias)" "$VIAS"
	same "$(perf script --dlfilter "$PLUGIN" --dlarg format=json | vias)" "$VIAS"
	agree "$(perf script --dlfilter "$PLUGIN" --dlarg format=json | hints)" \
		"$("$CALLBLAME" run --format json -- ./program | hints)"
}

@test "the three largest savings are hints, whether or not sizes are kept" {
	compile program hints.cc -O2 -g
	local expected
	expected="regrown append:$(line_of hints.cc 'realloc(buffer') - - 900
temporary scratch:$(line_of hints.cc 'malloc(64)') - 64 700
regrown fill:$(line_of hints.cc 'names.push_back') std::vector::push_back - 500"
	same "$("$CALLBLAME" run --format json -- ./program | hints)" "$expected"
	same "$("$CALLBLAME" run --keep kept --format json -- ./program | hints)" "$expected"
	same "$("$CALLBLAME" --format json kept | hints)" "$expected"
	run -0 "$CALLBLAME" kept
	same "$(grep -c ^hint: <<<"$output")" 3
	has "$(tr -s ' \n' ' ' <<<"$output")" "keeps allocating 64 B and freeing it at once. Reuse one block, or use the stack, to save up to 700 calls (8%)."
	has "$("$CALLBLAME" html kept | page_data)" 'Reserve its final size to save up to 900 calls (11%).'
	same "$("$CALLBLAME" --focus mixed --format json kept | hints)" ""
	same "$("$CALLBLAME" --focus reserved --format json kept | hints)" \
		"temporary reserved:$(line_of hints.cc strdup) strdup 5 300"
}

@test "a trace with arguments and results gives the same hints, in the plugin too" {
	compile program hints.cc -O0 -g -pg
	record -a ./program
	both --watch allocations
	agree "$(hints <<<"$output" | sed 's/:[0-9]* / /')" \
		"$("$CALLBLAME" run --format json -- ./program | hints | sed 's/:[0-9]* / /')"
}

@test "a buffer that realloc regrows gets one hint, though its first block is temporary" {
	compile program hints.cc -O2 -g
	same "$("$CALLBLAME" run --focus double_up --format json -- ./program more | hints)" \
		"regrown double_up:$(line_of hints.cc 'realloc(first') - - 200"
}

@test "a large block gets a hint if it stays mostly untouched" {
	compile program hints.cc -O2 -g
	local kind place saving
	"$CALLBLAME" run --keep kept -o report.txt -- ./program more sparse
	read -r kind place _ _ saving < <("$CALLBLAME" --format json kept | hints)
	same "$kind $place" "untouched oversized:$(line_of hints.cc 'malloc(64 <<')"
	# A huge page may round the touched part up.
	((saving > 57 << 20 && saving <= 60 << 20))
	lacks "$("$CALLBLAME" run --format json -- ./program more filled | hints)" untouched
}
