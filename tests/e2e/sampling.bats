#!/usr/bin/env bats
# `run --sample` gives unbiased estimates, within the error that it states.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load run

PERIOD=16384

setup_file() {
	export SAMPLED=$BATS_FILE_TMPDIR/sampled
	compile "$SAMPLED" sampled.c -O2 -g
}

# estimates SEEDS PROGRAM...: the rows of `allocations` under each seed, as one array.
estimates() {
	local seed
	for seed in $(seq "$1"); do
		CB_SEED=$seed "$CALLBLAME" run --sample 16KiB --format json --top 0 -- "${@:2}" 2>/dev/null
	done | jq -s '[.[].tables[] | select(.title == "allocations") | .rows[]]'
}

# holds NAME VALUE TRUTH SIZE <ESTIMATES: at most a fifth of the estimates lie outside the stated
# error, which is two standard deviations, and their mean is within four of its own.
holds() {
	same "$1 $2: $(jq -r --arg name "$1" --arg value "$2" --argjson truth "$3" --argjson size "$4" --argjson period $PERIOD '
		(if $value == "calls" then $truth * $period / ($size + 1) else $truth * $period end | sqrt) as $deviation
		| map(select(.name == $name) | .[$value] - $truth)
		| if length >= 20 and (map(select(fabs > 2 * $deviation)) | length) <= length / 5
			and (add / length | fabs) <= 4 * $deviation / (length | sqrt) then "holds" else tostring end')" "$1 $2: holds"
}

# bats test_tags=once
@test "tiny, huge and periodic sizes are estimated within the stated error" {
	estimates 20 "$SAMPLED" >rows
	holds tiny calls 1000000 0 <rows
	holds tiny bytes 4000000 8 <rows
	holds periodic_small calls 5000 1023 <rows
	holds periodic_small leaked $((5000 * 1023)) 1023 <rows
	holds periodic_large bytes $((5000 * 15359)) 15359 <rows
	holds regrows calls 20000 100 <rows
	holds regrows bytes 11000000 100 <rows
	same "$(jq -c 'map(select(.name == "huge") | [.calls, .bytes, .peak, .leaked]) | unique' rows)" \
		"[[50,52428800,52428800,52428800]]"
	same "$(jq -c 'map(select(.name | test("tiny|large|regrows")) | .leaked) | unique' rows)" "[0]"
}

# bats test_tags=once
@test "the peak of a level heap is not the highest of its estimates" {
	estimates 20 "$SAMPLED" churns | holds churns peak 2000000 500
}

# A block of 15 periods or more is in every sample. by_new has smaller ones.
@test "with a period of one byte, every allocator gives the exact tables" {
	local flags
	for flags in "" -ljemalloc -ltcmalloc_minimal -lmimalloc -l:libjemalloc.a; do
		# shellcheck disable=SC2086 # a list of words
		COMPILER=g++ compile other other_allocators.c -O2 $flags
		record 0 --sample 1 --focus 'by_*' --exclude by_new -- ./other
		same "$flags: $(table), $(table bytes), $(table calls 'operator new[]')" \
			"$flags: by_array=40 by_calloc=7 by_malloc=100 by_realloc=5, by_array=2560 by_calloc=700 by_malloc=3200 by_realloc=5000, by_array=40"
		same "$flags: $(table leaked)" "$flags: by_array=2560 by_calloc=600 by_malloc=3200 by_realloc=1000"
	done
}

@test "a realloc that jumps to malloc is still a realloc, though it leaves no frame" {
	compile jumps jumps_to_realloc.c -O2
	record 0 --sample 1 -- ./jumps
	same "$(table calls realloc), $(table calls malloc)" "main=30, main=1"
}

# Blocks of 100 bytes are seldom picked by both stubs. The stated error is 13,000 calls.
@test "an allocator that leaves by a tail call keeps its calls, also through the PLT" {
	local flags calls
	for flags in "" -ljemalloc -ltcmalloc_minimal -lmimalloc; do
		# shellcheck disable=SC2086 # a list of words
		compile jumps jumps_to_realloc.c -O2 -DCALLS=1000000 $flags
		CB_SEED=1 record 0 --sample 4KiB -- ./jumps
		calls=$(table calls realloc)
		same "$flags $(((${calls#main=} + 50000) / 100000))" "$flags 10"
	done
}

@test "every output says that it is sampled, what has no estimate is blank, and check has no verdict" {
	record 0 --sample 16KiB --keep kept -- "$SAMPLED"
	same "$stderr" "callblame: these are estimates, from a sample for about each 16.0 KiB; 19 times in 20, the error is under 50% in a row of 256.0 KiB, under 10% in one of 6.3 MiB and under 1% in one of 625.0 MiB"
	has "$(jq -c .warnings <<<"$output")" "these are estimates"
	same "$(jq -c '.tables[0].totals | [.temporary, .lost]' <<<"$output")" "[null,null]"
	has "$("$CALLBLAME" html kept 2>/dev/null | page_data)" "these are estimates"
	run -2 "$CALLBLAME" check --budget budget --update kept
	has "$output" "these are estimates"
}

@test "mappings stay exact, and those of the allocator stay out" {
	compile pools pools.c -O2
	record 0 --sample 512MiB -- ./pools containers
	same "$(table bytes mappings)" containers=1048576
	compile static sampled.c -O2 -g -l:libjemalloc.a -lm
	record 0 --sample 512MiB --focus main -- ./static
	same "$(jq -c '[.tables[] | select(.title == "mappings") | .rows[]]' <<<"$output")" "[]"
}

@test "a period must be a size, and needs the recorder and no pool" {
	run -2 "$CALLBLAME" run --sample often -- true
	has "$output" "--sample takes a size such as 512KiB"
	run -2 "$CALLBLAME" run --sample 1MiB --perf -- true
	has "$output" "--sample needs the recorder"
	run -2 "$CALLBLAME" run --sample 1MiB --watch get@arg1@free0 -- true
	has "$output" "--sample cannot"
}

@test "the peak of a focus is blank, and the note says that sampling is why" {
	gcc -g -o two -xc - <<<'void *malloc(unsigned long), *volatile kept;
		void part(void) { kept = malloc(1 << 20); }
		int main(void) { kept = malloc(1 << 20); part(); }'
	record 0 --sample 1 --focus part -- ./two
	same "$(table bytes) $(total allocations peak <<<"$output")" "part=1048576 null"
	has "$stderr" "without --sample"
}
