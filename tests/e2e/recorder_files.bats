#!/usr/bin/env bats
# Programs that come and go, or are overwritten, while `run` records.
# shellcheck disable=SC2154,SC2016 # `run` sets stderr; the variables are for the inner shell

load common
load lines
load run

# numbered N [FLAG...]: builds ./N, whose function in_N allocates N blocks on line 2.
numbered() {
	printf '#include <stdlib.h>\nvoid in_%d(void) { for (int i = %d; i--;) free(malloc(1)); }\n%s\n' \
		"$1" "$1" "int main(void) { in_$1(); }" >"$1.c"
	gcc -g -fno-builtin -o "$1" "$1.c" "${@:2}"
}

@test "programs that overwrite each other keep their names and lines, with few descriptors" {
	local number expected=()
	for number in {8..1}; do
		numbered "$number" -gz
		expected+=("in_$number=$((number * 6))@$number.c:2")
	done
	ulimit -n 32
	same "$(placed -- sh -c 'for turn in 1 2 3 4 5 6; do for number in 1 2 3 4 5 6 7 8; do
		{ cat $number; echo $turn; } >program && chmod +x program && ./program
	done; done; : >program')" "${expected[*]}"
}

@test "so does a large program" {
	numbered 3
	truncate -s 20M 3
	same "$(placed -- sh -c './3 && : >3')" in_3=3@3.c:2
}

@test "with no room for a copy, a program that is truncated is a warning, and its calls count" {
	numbered 3
	truncate -s 2G 3
	ulimit -f $((1 << 20))
	record 0 --watch in_3 -- sh -c './3 && : >3'
	has "$stderr" "$PWD/3 was overwritten during the run"
	same "$(jq '[.tables[].totals.calls] | add' <<<"$output")" 1
}
