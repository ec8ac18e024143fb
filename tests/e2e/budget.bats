#!/usr/bin/env bats
# callblame check, and diff between two builds.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common
load uftrace

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile parser parser.cc -pg -O0 -fno-builtin
}

check() {
	"$CALLBLAME" check --budget budget "$@"
}

stacks() {
	printf '%s\n' "$@" >stacks
}

sized_trace() {
	record -A 'malloc@arg1' -A 'Arena::alloc@arg2/i32' "$@" "$BATS_FILE_TMPDIR/parser"
}

@test "--update writes a sorted file that its own input passes" {
	sized_trace
	run -0 check --update --watch 'malloc, List=List::List'
	agree "$(grep -v '^#' budget)" "$(sed '/^#/d; s/budget 1/budget 3/' "$ROOT/tests/data/version1.budget")"
	run -0 --separate-stderr check
	same "$output" ""
}

@test "a version 1 budget opens" {
	sized_trace
	run -0 "$CALLBLAME" check --budget "$ROOT/tests/data/version1.budget"
}

@test "each caller or total that is over is named, new callers too" {
	stacks 'a;malloc 100' 'b;malloc 50'
	check --update --watch malloc stacks
	stacks 'a;malloc 104' 'b;malloc 10' 'c;malloc 40'
	run -1 --separate-stderr check --format json stacks
	same "$(rows malloc over <<<"$output")" "TOTAL=4 a=4 c=40"
	run -1 --separate-stderr check --format json --tolerance 4% stacks
	same "$(rows malloc over <<<"$output")" "c=40"
	stacks 'a;malloc 104' 'b;malloc 50'
	run -0 check --tolerance 4% stacks
	run -1 check --tolerance 3.9 stacks
}

@test "a table that the budget does not have is over it" {
	stacks 'a;malloc 1'
	check --update --watch malloc,calloc stacks
	stacks 'a;malloc 1' 'b;calloc 1'
	run -1 --separate-stderr check --format json stacks
	same "$(rows calloc actual <<<"$output")" "TOTAL=1 b=1"
}

@test "bytes have limits, which an input without sizes cannot meet" {
	sized_trace
	check --update --watch malloc
	sed -i 's/100  use_c/ 99  use_c/' budget
	run -1 --separate-stderr check --format json
	same "$(rows malloc value <<<"$output")" "use_c_allocators=bytes"
	record "$BATS_FILE_TMPDIR/parser"
	run -2 check
	has "$output" "has no sizes"
}

@test "an edited budget reads like a clean one, and --update keeps its comments" {
	stacks 'a;malloc 1200' 'f::{lambda#2}::operator();malloc 9' 'odd # name;malloc 1'
	printf '%b\r\n' '\xef\xbb\xbf# Ours.' 'Callblame Budget 1' 'WATCH=malloc' '' '[ malloc ]' 'Samples Bytes Caller' \
		'- - [TOTAL]' '1,200\t-\ta  # reviewed' '5 - f::{lambda#1}::operator()' \
		'4 - f::{lambda#2}::operator()' '1 - odd \\x23 name' >budget
	run -0 check stacks
	check --update stacks
	has "$(cat budget)" $'# Ours.\ncallblame budget 3\nwatch = malloc\n'
	has "$(cat budget)" $'# reviewed\n      1200              -  a\n'
	run -0 check stacks
}

@test "no-break spaces in a budget read like plain ones" {
	stacks 'operator delete;malloc 5' 'b;malloc 2'
	check --update --watch malloc stacks
	local space clean
	clean=$(<budget)
	for space in $'\xc2\xa0' $'\xe2\x80\x87' $'\xe2\x80\xaf'; do
		echo "${clean// /$space}" >budget
		run -0 --separate-stderr check stacks
		check --update stacks
		same "$(<budget)" "$clean"
	done
}

@test "a bad budget is named by line, and --update replaces only a budget" {
	stacks 'a;malloc 1'
	run -2 check stacks
	has "$output" "no budget yet"
	printf 'callblame budget 1\n[malloc]\n1.5 - a\n' >budget
	run -2 check stacks
	has "$output" "budget:3: '1.5' is not a whole number"
	run -0 check --update stacks
	for text in 'int main() {}' 'callblame budget 4'; do
		echo "$text" >budget
		run -2 check --update stacks
		same "$(cat budget)" "$text"
	done
	echo 'callblame budget 1' >budget
	run -2 check stacks
	has "$output" "sets no limits"
}

@test "it never passes by accident" {
	sized_trace
	check --update
	local before
	before=$(cat budget)
	run -2 check --watch List=List::List
	has "$output" "nothing in the input matches"
	run -2 check --exclude fill_vector
	has "$output" "another --exclude"
	run -2 check -o budget
	"$CALLBLAME" pprof --exclude fill_vector -o filtered.pb.gz
	run -2 check filtered.pb.gz
	has "$output" "incomplete"
	record -d thinned -C 'malloc|calloc|realloc|operator' "$BATS_FILE_TMPDIR/parser"
	run -2 check thinned
	has "$output" "not recorded for List"
	for size in 1000 1008 0; do
		truncate -s $size uftrace.data/[0-9]*.dat
		run -2 check
		has "$output" "incomplete"
	done
	sized_trace -N fill_vector
	run -2 check
	run -2 check --update
	"$CALLBLAME" pprof -o saved.pb.gz
	run -2 check saved.pb.gz
	same "$(cat budget)" "$before"
}

@test "diff finds no change after a rebuild at other addresses" {
	sized_trace
	mv uftrace.data old
	compile other parser.cc -pg -O0 -fno-builtin -no-pie -falign-functions=64
	record -A 'malloc@arg1' ./other
	run -0 --separate-stderr "$CALLBLAME" diff --format json old uftrace.data
	same "$(jq -c '[.tables[].rows[]], (.tables[] | select(.title == "malloc").totals)' <<<"$output")" '[]
{"old":1,"new":1,"delta":0,"old_bytes":100,"new_bytes":100,"delta_bytes":0}'
}

@test "a heading names its table's columns, and --update keeps them" {
	sized_trace
	printf 'callblame budget 2\nwatch = malloc\n[malloc]\nBytes calls caller\n99 1 use_c_allocators\n' >budget
	run -1 --separate-stderr check --format json
	same "$(jq -c '[.tables[].rows[] | [.name, .value, .over]]' <<<"$output")" '[["use_c_allocators","bytes",1]]'
	run -0 check --update
	same "$(tail -n 3 budget | xargs)" "bytes calls caller 100 1 [total] 100 1 use_c_allocators"

	sed -i 's/bytes/leaked/' budget
	run -2 check
	has "$output" "limits the leaked of [total] in [malloc], but the input has no such value"
	sed -i 's/calls/cals/' budget
	run -2 check
	has "$output" "'cals' is not a value that a budget can limit"
}

@test "only format 1 takes a heading after its lines" {
	stacks 'main;a;malloc 3'
	printf 'callblame budget 1\nwatch = malloc\n[malloc]\n3 - a\n3 - [total]\nsamples bytes caller\n' >budget
	run -0 check stacks
	sed -i 's/budget 1/budget 2/' budget
	run -2 check stacks
	has "$output" "budget:6: a heading must come before the lines of its table"
}

@test "a rename passes, and a regression beside it does not" {
	stacks 'a;malloc 100' 'b;malloc 50' 'c;malloc 50' 'same;malloc 30'
	check --update --watch malloc stacks
	stacks 'x;malloc 100' 'y;malloc 50' 'z;malloc 49' 'same;malloc 30'
	run -0 check stacks
	has "$output" "x takes the place of a"
	# In each of these the total is within its limit.
	stacks 'x;malloc 101' 'y;malloc 50' 'z;malloc 50' 'same;malloc 1'
	run -1 --separate-stderr check --format json stacks
	same "$(rows malloc actual <<<"$output")" "x=101"
	stacks 'x;malloc 100' 'y;malloc 50' 'z;malloc 50' 'new;malloc 1' 'same;malloc 1'
	run -1 --separate-stderr check --format json stacks
	same "$(rows malloc actual <<<"$output")" "new=1"
	stacks 'a;malloc 1' 'new;malloc 99' 'b;malloc 50' 'c;malloc 50' 'same;malloc 30'
	run -1 --separate-stderr check --format json stacks
	same "$(rows malloc actual <<<"$output")" "new=99"
}

@test "--update carries a comment over a rename" {
	printf 'callblame budget 2\nwatch = malloc\n[malloc]\nsamples\n5 [total]\n5 old # why\n' >budget
	stacks 'new;malloc 5'
	check --update stacks
	has "$(cat budget)" $'# why\n         5  new'
}

@test "a budget can hold totals alone, and --update keeps it so" {
	stacks 'a;malloc 100' 'b;malloc 50'
	check --update --totals --watch malloc,calloc stacks
	stacks 'c;malloc 140' 'd;malloc 5' 'e;malloc 5'
	run -0 check stacks
	stacks 'c;malloc 151'
	run -1 --separate-stderr check --format json stacks
	same "$(rows malloc over <<<"$output")" "TOTAL=1"
	stacks 'c;malloc 151' 'c;calloc 2'
	check --update stacks
	same "$(grep '^ *[0-9]' budget | xargs)" "2 - [total] 151 - [total]"
}

@test "unlisted callers share an allowance, and --update lists only those that it must" {
	printf 'callblame budget 2\nwatch = malloc\n[malloc]\nsamples\n- [total]\n10 [Others]\n100 a\n' >budget
	stacks 'a;malloc 100' 'b;malloc 6' 'c;malloc 4'
	run -0 check stacks
	stacks 'a;malloc 1' 'b;malloc 7' 'c;malloc 4'
	run -1 --separate-stderr check --format json stacks
	same "$(rows malloc actual <<<"$output")" "[others]=11 b=7 c=4"
	check --update stacks
	same "$(tail -n 4 budget | xargs)" "12 [total] 10 [others] 1 a 7 b"
}

@test "an amount may pass its limit by the slack or the percentage, whichever is more" {
	stacks 'a;malloc 1000' 'b;malloc 2'
	check --update --watch malloc stacks
	stacks 'a;malloc 1010' 'b;malloc 5' 'c;malloc 3'
	run -0 check --tolerance 2% --slack 3 stacks
	run -1 --separate-stderr check --format json --tolerance 2% --slack bytes=9,samples=2 stacks
	same "$(rows malloc over <<<"$output")" "b=3 c=3"
	run -1 --separate-stderr check --format json --slack 3 stacks
	same "$(rows malloc over <<<"$output")" "TOTAL=16 a=10"
	for slack in 4,096 5% -1 cals=1 ''; do
		run -2 check --slack "$slack" stacks
		has "$output" "--slack: expected a number"
	done

	sed -i 's/^watch.*/&\nSlack = 3\ntolerance = 2%/' budget
	run -0 check stacks
	run -1 check --slack 0 stacks
	check --update stacks
	has "$(cat budget)" $'tolerance = 2%\nslack = 3\n'
}

@test "no hand edit disables a limit in silence" {
	# edited STATUS TEXT LINE...
	edited() {
		printf '%s\n' "callblame budget $version" 'watch = malloc' '[malloc]' 'samples bytes' \
			"${@:3}" '2000 - a' >budget
		run "-$1" check stacks
		has "$output" "$2"
	}
	stacks 'a;malloc 1091'
	for version in 1 2; do
		for name in TOTAL total Totals: '(total)' '[ total ]'; do
			edited 1 "budget:5: error: [total] is over the budget for malloc: samples 1091 > 1090" \
				"1090 - $name"
		done
		edited 2 "budget:5: there are more numbers than columns" '1 090 - [total]'
		edited 2 "budget:6: there are more numbers than columns" '- - [total]' '1 090 - b'
		edited 2 "budget:5: 'kB [total]' is no caller" '1090 4 kB [total]'
		edited 2 "budget:5: '1.090' is not a whole number" '1.090 - [total]'
		edited 2 "budget:5: '[total]' is not a whole number" '1090 [total]'
		edited 0 "budget:6: there is no caller for tokenise" '- - [total]' '5 - tokenise'
		edited 2 "budget:5: '[totl]' is no caller; did you mean [total]?" '1090 - [totl]'
		edited 0 "budget:3: [malloc] has no [total] line" '# 1090 - [total]'
	done
	printf 'callblame budget 2\n[malloc]\n- - [total]\n' >budget
	run -2 check stacks
	has "$output" "sets no limits"
}

@test "a function may be named total" {
	printf 'callblame budget 2\nwatch = malloc\n[malloc]\nsamples\n1 total\n9 [total]\n8 a\n' >budget
	stacks 'total;malloc 2' 'a;malloc 1'
	run -1 --separate-stderr check --format json stacks
	same "$(rows malloc over <<<"$output")" "total=1"
}

@test "--update after a merge loses only the lines that it cannot read, and says so" {
	printf '%s\n' 'callblame budget 2' 'watch = malloc' '[malloc]' samples '<<<<<<< HEAD' '5 [total]' \
		======= '6 [total]' '>>>>>>> theirs' '9 [others]' '5 a # why' >budget
	stacks 'a;malloc 7' 'b;malloc 1'
	run -0 check --update stacks
	has "$output" "budget:5: '<<<<<<<' is not a whole number"
	same "$(tail -n 4 budget | xargs)" "8 [total] 9 [others] # why 7 a"
}

@test "single allocators have tables only if WATCH or the budget names them" {
	stacks 'a;malloc 3' 'b;calloc 1'
	check --update stacks
	same "$(grep '^\[' budget)" "[allocations]"
	stacks 'a;calloc 3' 'b;calloc 1'
	run -0 check stacks
	printf '[calloc]\nsamples\n3 [total]\n' >>budget
	run -1 check stacks
	check --update stacks
	same "$(grep '^\[' budget | xargs)" "[allocations] [calloc]"
}
