#!/usr/bin/env bats
# A title with @freeN is a pool, whose blocks have lifetimes.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load run

setup_file() {
	export POOLS=$BATS_FILE_TMPDIR/pools
	compile "$POOLS" pools.c -O2 -g
}

WATCH='pool=get@arg2, pool=get_zeroed@arg2, pool=get_large@arg1, pool=get_far@arg8, pool=put@free2'
# The bytes of one fill().
FILL=265720

lifetimes() {
	local title=${1:-pool}
	echo "peak: $(table peak "$title"); leaked: $(table leaked "$title"); temporary: $(table temporary "$title")"
}

@test "a pool has a peak, leaks and temporaries, and its frees are no calls" {
	record 0 --watch "$WATCH" --keep kept -- "$POOLS" frees
	same "$(table calls pool) $(table bytes pool)" "first=100 second=100 first=51200 second=700"
	same "$(lifetimes)" "peak: first=512 second=693; leaked: second=700; temporary: first=100"
	lacks "$stderr" warning
	output=$("$CALLBLAME" --format json kept)
	same "$(lifetimes)" "peak: first=512 second=693; leaked: second=700; temporary: first=100"
}

@test "asking for the leaks of a function that is no pool says how to make one" {
	run -2 "$CALLBLAME" run --watch get@arg2 --value leaked -- "$POOLS" frees
	has "$output" "pool=put@free1"
}

@test "beside allocations, such a function has no leaks to show or to limit" {
	record 0 --watch allocations,get@arg2,get_large@arg1 --value leaked -- "$POOLS" containers
	same "$(jq -c '[.tables[] | select(.title | startswith("get")) | [.title, .totals.leaked]]' <<<"$output")" \
		'[["get",null],["get_large",0]]'
	printf '%s\n' 'callblame budget 3' 'watch = allocations,get@arg2' '[allocations]' 'calls caller' '- [total]' \
		'[get]' 'leaked caller' '0 [total]' >budget
	run -2 "$CALLBLAME" run --budget budget -- "$POOLS" containers
	has "$output" "pool=put@free1"
}

@test "its blocks end with the block or the mapping that holds them, and evict neither" {
	record 0 --watch "allocations, $WATCH" -- "$POOLS" containers
	same "$(lifetimes)" "peak: first=$FILL second=$FILL third=1000; leaked: third=1000; temporary: "
	same "$(table) $(table leaked)" "containers=2 get_large=1 containers=1048576"
}

@test "an arena's blocks end when their space is handed out again" {
	local watch
	for watch in 'get@arg2, get@free0' 'get@arg2@free0'; do
		record 0 --watch "$watch" -- "$POOLS" reuses
		same "$(lifetimes get)" "peak: first=$FILL; leaked: second=10 third=$((FILL - 177147)); temporary: "
	done
}

@test "pools nest, a call within a pool counts once, and arguments on the stack arrive" {
	unchanged --watch "$WATCH, inner=get_inner@arg2@free0" -- "$POOLS" nests
	same "$(table calls pool) $(table leaked pool)" "first=1 nests=2 first=100 nests=9"
	same "$(table bytes inner) $(table leaked inner)" "nests=70 nests=40"
}

@test "a pool that could not be right is refused, or has no verdict" {
	run -2 "$CALLBLAME" run --watch put@free2 -- "$POOLS"
	has "$output" "'put@free2' needs a title of its own, shared with the function that allocates"
	run -2 "$CALLBLAME" run --watch 'p=get@arg2, p=putt@free2' --budget budget --update -- "$POOLS" frees
	has "$output" "no function matches putt, so nothing frees the blocks of p"
}
