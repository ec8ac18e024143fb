#!/usr/bin/env bats
# What FOCUS and EXCLUDE keep has a peak of its own, or none.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common
load run

setup_file() {
	compile "$BATS_FILE_TMPDIR/focus" focus.c -g -O2 -pthread
}

setup() {
	start_test
	FOCUS=$BATS_FILE_TMPDIR/focus
}

@test "run gives the highest that the kept blocks reached" {
	for filter in '--focus parse' '--exclude big' '--focus file:focus.c --exclude big'; do
		# shellcheck disable=SC2086 # a list of words
		record 0 $filter -- "$FOCUS"
		same "$(table peak)" "parse=100 take=700"
		lacks "$stderr" warning
	done
	record 0 --focus parse -- "$FOCUS" 10
	same "$(table peak)" "parse=750"
}

@test "it is exact among threads, and of the process where it was highest" {
	record 0 --focus work -- "$FOCUS" threads
	same "$(table peak)" "take=400"
	record 0 --focus parse -- "$FOCUS" child
	same "$(table peak)" "parse=5000 take=700"
	has "$stderr" "a forked child's peak leaves out the blocks that it inherited"
	record 0 --focus parse --by process -- "$FOCUS" child
	same "$(total allocations peak <<<"$output" | sort -n | xargs)" "800 5700"
	record 0 -- bash -c "$FOCUS; :"
	lacks "$stderr" inherited
}

@test "the timeline and the sizes are those of the kept blocks" {
	record 0 --focus parse --report timeline -- "$FOCUS"
	same "$(jq '.tables[0].rows | map(.live) | max' <<<"$output")" 800
	has "$stderr" "it leaves out a burst"
	record 0 --focus parse --watch allocations --report sizes --value peak -- "$FOCUS"
	same "$(jq -c '[.tables[0].rows[] | select(.peak > 0) | .peak] | sort' <<<"$output")" "[100,700]"
}

@test "a budget fails when that peak grows, but one of an earlier format keeps its verdict" {
	"$CALLBLAME" run --focus parse --limit peak --budget budget --update -- "$FOCUS"
	has "$(xargs <budget)" "800 [total]"
	run -0 "$CALLBLAME" run --budget budget -- "$FOCUS"
	run -1 "$CALLBLAME" run --budget budget -- "$FOCUS" 101
	sed -i 's/budget 3/budget 2/; s/800/0/' budget
	run -0 "$CALLBLAME" run --budget budget -- "$FOCUS"
	has "$output" "one --update limits their own peak"
}

@test "a saved profile keeps the whole peak, and has none for a part that did not hold all of it" {
	"$CALLBLAME" run --focus parse --limit peak --budget budget --update --keep kept -- "$FOCUS"
	same "$("$CALLBLAME" --format json kept | total allocations peak)" 1000000
	same "$("$CALLBLAME" --format json --focus big kept | total allocations peak)" 1000000
	run -0 --separate-stderr "$CALLBLAME" --format json --focus parse kept
	same "$(total allocations peak <<<"$output") $(total allocations <<<"$output")" "null 3"
	has "$stderr" "peak is blank"
	run -2 "$CALLBLAME" check --budget budget kept
	has "$output" "lacks the peak of what FOCUS or EXCLUDE keeps"
	"$CALLBLAME" pprof --focus parse -o part.pb.gz kept
	same "$("$CALLBLAME" --format json part.pb.gz | total allocations peak)" null
	"$CALLBLAME" run --focus parse -o own.pb.gz -- "$FOCUS"
	same "$("$CALLBLAME" --format json own.pb.gz | total allocations peak)" 800
}
