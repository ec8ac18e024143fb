#!/usr/bin/env bats
# The account of resident memory, and the mappings table, where the owners are known by construction.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load run

setup_file() {
	export RESIDENT=$BATS_FILE_TMPDIR/resident
	compile "$RESIDENT" resident.c -O2 -pthread
}

# mib VALUE TITLE: the rows of a table in $output that have half a MiB or more, in whole MiB.
mib() {
	jq -r --arg value "$1" --arg title "$2" '[.tables[] | select(.title == $title) | .rows[]
		| {name, mib: ((.[$value] // 0) / 1048576 | round)} | select(.mib > 0)]
		| sort_by(.name) | map("\(.name)=\(.mib)") | join(" ")' <<<"$output"
}

# parts: the account's, less the code of the program and its libraries.
parts() {
	mib resident memory | sed -E 's/ ?files=[12]\b//; s/^ //'
}

@test "mappings are blamed through unmaps, MAP_FIXED, remaps, madvise and the break" {
	record 0 --report callers,memory -- "$RESIDENT" kinds
	same "$(mib bytes mappings)" "fill_mapping=40 map_by_number=1 map_file=7 map_to_move=2 move=6 raise_break=5 replace_part=4 reserve_mapping=256"
	same "$(mib leaked mappings)" "fill_mapping=34 map_by_number=1 map_file=7 move=6 raise_break=4 replace_part=4 reserve_mapping=256"
	same "$(mib resident mappings)" "fill_mapping=29 map_by_number=1 map_file=7 move=2 raise_break=4 replace_part=3"
	same "$(mib file_backed mappings)" "map_file=7"
	same "$(mib resident allocations)" "fill_block=16"
	[[ $(parts) == "allocations=16 files="[89]" mappings=39 stacks=4" ]] || fail "%s" "$(parts)"
}

# An account may come when 2% of the blocks have gone, so their sum is far from a rounding edge.
@test "a heap that is freed just before the exit is blamed, and is not taken for free space" {
	echo '#include <stdlib.h>
	void *volatile last, *blocks[21000];
	void *fill(void) { return calloc(1, 400); }
	int main(void) {
		for (int i = 0; i < 21000; i++) blocks[i] = fill();
		last = malloc(1);
		for (int i = 0; i < 21000; i++) free(blocks[i]);
	}' | gcc -x c -o tidy -
	record 0 -- ./tidy
	same "$(mib resident allocations)" fill=8
}

@test "the parts and the recorder's share add up to the kernel's figure" {
	local mode bare
	for mode in kinds fragment; do
		bare=$("$RESIDENT" $mode 2>&1)
		record 0 --report memory -- "$RESIDENT" $mode
		jq -e --argjson bare "$bare" --argjson kernel "$(printed)" '.tables[0]
			| (.rows | map(.resident) | add) as $sum | .totals as $total
			| $sum == $total.resident and ($sum / $bare - 1 | fabs) < 0.05
			and (($sum + $total.recorder) / $kernel - 1 | fabs) < 0.02' <<<"$output"
	done
}

@test "free space in a fragmented heap is the allocator's, and the text says so" {
	record 0 --report callers,memory -- "$RESIDENT" fragment
	same "$(mib resident allocations)" "fill_block=16 fill_small=4"
	same "$(parts)" "allocations=20 allocator=35"
	has "$("$CALLBLAME" run -- "$RESIDENT" fragment 2>/dev/null)" "is free space and headers that the allocator holds"
}

@test "threads that map what others have just unmapped lose no range" {
	record 0 -- "$RESIDENT" race
	same "$(table calls mappings) $(table leaked mappings)" "churn=20000 churn=$((200 << 16))"
}

@test "a high is found at the exit, and where it has passed" {
	record 0 --report memory -- "$RESIDENT" block
	same "$(parts)" "allocations=16"
	record 0 --report memory -- "$RESIDENT" passing
	same "$(parts)" "mappings=48"
	has "$(mib last memory)" "allocations=16"
	record 0 --report timeline -- "$RESIDENT" passing
	same "$(jq -c '.tables[] | select(.title == "memory") | .rows
		| [(map(.mappings) | max), last.mappings]' <<<"$output")" "[$((48 << 20)),0]"
}

@test "an account from just before the top of a high gives way to the top" {
	record 0 -- "$RESIDENT" creep
	same "$(table resident mappings)" "fill_mapping=$((32 << 20))"
}

@test "the first screen shows the mappings only when most memory is outside the blocks" {
	run -0 "$CALLBLAME" run -- "$RESIDENT" map 32
	has "$output" "32.0 MiB  fill_mapping"
	has "$output" "32.0 MiB mappings + "
	has "$output" "is in the program's own mappings"
	run -0 "$CALLBLAME" run -- "$RESIDENT" map 1
	has "$output" "1.0 MiB mappings + "
	lacks "$output" fill_mapping
}

@test "the process with the most resident memory is shown, but a budget has the highest peak" {
	local script="$RESIDENT block; $RESIDENT map 64; $RESIDENT map 2; true"
	record 0 --report callers,memory --keep kept.pb.gz -- sh -c "$script"
	same "$(parts); $(mib peak allocations)" "mappings=64; "
	has "$stderr" "the most resident of 4"
	run -0 --separate-stderr "$CALLBLAME" --format json --value peak kept.pb.gz
	same "$(mib peak allocations)" "fill_block=16"
	"$CALLBLAME" check --budget peak.budget --update --limit peak --totals kept.pb.gz
	grep -q "$((16 << 20))" peak.budget
	record 0 --report memory --by process -- sh -c "$script"
	has "$(mib resident memory)" "allocations=16 "
	has "$(mib resident memory)" "mappings=64 mappings=2"
}

@test "a process in another PID namespace has its account" {
	needs_root "a PID namespace"
	record 0 --report memory -- unshare --pid --fork "$RESIDENT" map 24
	same "$(parts)" "mappings=24"
}

@test "a saved profile gives the same account" {
	record 0 --report callers,memory,timeline --keep kept.pb.gz -- "$RESIDENT" kinds
	local tables='.tables | map(select(.title == "memory" or .title == "mappings"))'
	agree "$("$CALLBLAME" --format json --top 0 --report callers,memory,timeline kept.pb.gz | jq "$tables")" \
		"$(jq "$tables" <<<"$output")"
	echo 'main;malloc 1' >stacks.txt
	run -2 "$CALLBLAME" memory stacks.txt
	has "$output" "no account of resident memory"
}

@test "a snapshot gives the account of its own moment" {
	"$CALLBLAME" run -- "$RESIDENT" serve >/dev/null 2>&1 3>&- &
	local pid=$!
	eventually test -e ready
	output=$("$CALLBLAME" snapshot --format json --report memory $pid)
	kill $pid
	wait $pid || true
	same "$(parts)" "allocations=16"
}

@test "a new budget holds the mappings with a margin, and an old one leaves them free" {
	run -0 "$CALLBLAME" run --budget new.budget --update -- "$RESIDENT" map 40
	run -0 "$CALLBLAME" run --budget new.budget -- "$RESIDENT" map 48
	run -0 "$CALLBLAME" run --budget new.budget -- "$RESIDENT"
	run -1 "$CALLBLAME" run --budget new.budget -- "$RESIDENT" map 60
	has "$output" "fill_mapping is over the budget for mappings"
	run -0 "$CALLBLAME" run --budget none.budget --update -- "$RESIDENT" block
	lacks "$(<none.budget)" mappings
	run -0 "$CALLBLAME" run --budget none.budget -- "$RESIDENT" map 1
	run -1 "$CALLBLAME" run --budget none.budget -- "$RESIDENT" map 8
	sed -i 's/^callblame budget 3/callblame budget 2/' none.budget
	run -0 "$CALLBLAME" run --budget none.budget -- "$RESIDENT" map 8
}
