#!/usr/bin/env bats
# --forbid, and the patterns of any gate: clean code passes, and nothing passes by accident.
# shellcheck disable=SC2154,SC2153,SC2030,SC2031 # `run` sets output and stderr, and setup PROGRAM

load common

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile plain forbidden.cc -g -O0
	compile optimised forbidden.cc -g -O2
	COMPILER=clang++ compile fixed forbidden.cc -g -O2 -fno-pie -no-pie
}

setup() {
	start_test
	PROGRAM=$BATS_FILE_TMPDIR/optimised
}

# forbid STATUS LIST [ARG...]
forbid() {
	run "-$1" --separate-stderr "$CALLBLAME" run --forbid "$2" --format json -- "$PROGRAM" "${@:3}"
}

line_of() {
	grep -n "// $1\$" "$PROGRAMS/forbidden.cc" | cut -d: -f1
}

# The offending stacks in $output, with the frames of the program's own.
stacks() {
	jq -r '.tables[] | [.rows[0].calls, .rows[0].name, (.rows[1:][] | select(.name | startswith("std::") | not)
		| "\(.name):\(.line)\(if .marked then "*" else "" end)")] | join(" ")' <<<"$output"
}

# budget LINE...
budget() {
	printf '%s\n' "callblame budget ${VERSION:-3}" "$@" >budget
}

# gate STATUS [ARG...]
gate() {
	run "-$1" "$CALLBLAME" run --budget budget -- "$PROGRAM" "${@:2}"
}

@test "a call beneath a forbidden function fails with its stack, inlined or not" {
	for PROGRAM in "$BATS_FILE_TMPDIR"/{plain,optimised,fixed}; do
		forbid 0 'Synth::process, mix'
		same "$(stacks)" ""
		forbid 0 mix Synth
		forbid 1 Synth::process Synth
		same "$(stacks)" "3 operator new Synth::process:$(line_of Synth)* main:$(line_of loop)"
		has "$stderr" "forbidden.cc:$(line_of Synth): error: operator new is forbidden beneath Synth::process"
		forbid 1 '*::process, mix' mix
		same "$(stacks)" "1 operator new mix:$(line_of mix)* main:$(line_of main)"
	done
}

@test "a tail call hides no call, and blames no other function that the same pointer reaches" {
	for PROGRAM in "$BATS_FILE_TMPDIR"/{optimised,fixed}; do
		forbid 1 Jumper::process Jumper
		same "$(stacks)" "1 malloc grow:$(line_of grow) Jumper::process:null* main:$(line_of loop)"
		forbid 2 Forwarder::process Forwarder
		has "$stderr" "may have reached grow by a tail call"
		forbid 0 'Jumper::process, Switcher::process' Synth
	done
	budget 'focus = Jumper::process' '[allocations]' '0 0 [total]'
	gate 0
	gate 2 Jumper
	has "$output" -fno-optimize-sibling-calls
}

@test "a function that is not there, or never ran, gives no verdict" {
	forbid 2 'Synth::process, Synth::proces' Synth
	has "$stderr" "forbid: Synth::proces names no function"
	forbid 2 Synth::process idle
	has "$stderr" "forbid: Synth::process was never called"
	forbid 2 'Jump*::process' idle
	forbid 2 ,
	forbid 77 Synth::process Synth 77
}

@test "each flag counts, and EXCLUDE permits a path" {
	run -1 "$CALLBLAME" run --forbid Synth::process --forbid mix -- "$PROGRAM" Synth
	run -0 "$CALLBLAME" run --forbid Synth::process --exclude std::vector::push_back -- "$PROGRAM" Synth
	run -1 "$CALLBLAME" run --forbid main --watch Switcher::process -- "$PROGRAM"
	run -2 "$CALLBLAME" --forbid main - <<<'main;malloc 1'
	has "$output" "--forbid belongs to"
}

@test "probes give the same verdicts" {
	needs_root "probes"
	run -0 "$CALLBLAME" run --perf --forbid Synth::process -- "$PROGRAM"
	run -1 "$CALLBLAME" run --perf --forbid Synth::process -- "$PROGRAM" Synth
	has "$output" "forbidden.cc:$(line_of Synth): error: "
	run -1 "$CALLBLAME" run --perf --forbid Jumper::process -- "$PROGRAM" Jumper
	run -2 "$CALLBLAME" run --perf --forbid Synth::process -- "$PROGRAM" idle
}

@test "check forbids in a saved profile and in a trace, as far as they can show" {
	for mode in clean Synth Jumper; do
		"$CALLBLAME" run --keep $mode -o report -- "$PROGRAM" $mode
	done
	run -0 "$CALLBLAME" check --forbid Synth::process clean
	has "$output" "may never have run"
	run -1 "$CALLBLAME" check --forbid Synth::process Synth
	run -2 "$CALLBLAME" check --forbid Synth::proces Synth
	run -2 "$CALLBLAME" check --forbid Jumper::process Jumper

	compile traced forbidden.cc -g -O2 -pg
	for mode in clean Synth idle mix; do
		LD_BIND_NOW=1 uftrace record -d $mode.data ./traced $mode
	done
	run -0 "$CALLBLAME" check --forbid Synth::process clean.data
	run -1 "$CALLBLAME" check --forbid Synth::process Synth.data
	run -2 "$CALLBLAME" check --forbid Synth::process idle.data
	run -2 "$CALLBLAME" check --forbid mix mix.data
	has "$output" "mix was inlined"

	run -1 "$CALLBLAME" check --forbid f - <<<$'main;f;malloc 1'
	run -2 "$CALLBLAME" check --forbid f - <<<$'main;malloc 1\nmain;f 1'
	has "$output" "samples cannot show"
}

@test "a budget forbids, alone or beside its limits, and an update keeps that" {
	budget 'Forbid = Synth::process'
	gate 0 mix
	gate 1 Synth
	gate 2 idle
	run -1 "$CALLBLAME" run --budget budget --forbid mix -- "$PROGRAM" Synth
	run -0 "$CALLBLAME" run --budget budget --update --forbid mix --totals --slack 100 --limit calls -- "$PROGRAM"
	has "$(<budget)" "forbid = Synth::process, mix"
	gate 0 Jumper
	gate 1 mix
	run -1 "$CALLBLAME" run --budget budget --update -- "$PROGRAM" mix
}

@test "a budget of zero passes clean code" {
	for watch in allocations 'operator new'; do
		budget "watch = $watch" 'focus = mix' "[$watch]" '0 0 [total]'
		gate 0 Synth
		gate 1 mix
	done
	for VERSION in 2 3; do
		budget 'focus = Synth::process' '[allocations]' '0 0 [total]'
		gate 0
		gate 1 Synth
		gate 2 idle
	done
}

@test "no pattern in a budget may match nothing" {
	local table=('[allocations]' '- - [total]' '- - [others]')
	for setting in {own,skip,focus,exclude}' = Switcher::process' 'watch = allocations'; do
		budget "$setting" '[allocations]' '99 - [total]'
		gate 0
		sed -i '2s/$/, proces/' budget
		gate 2
		has "$output" "${setting%% *}: proces names no function"
	done
	budget "${table[@]}" '0 - Synth::process'
	gate 0
	gate 1 Synth
	budget "${table[@]}" '0 - Synth::proces'
	gate 2 Synth
	has "$output" "budget:5: Synth::proces names no function"
}

@test "a budget of an earlier format keeps its verdict, unless all of a list matches nothing" {
	VERSION=2 budget 'own = main, gone' 'skip = gone' '[allocations]' '99 - [total]'
	gate 0
	VERSION=2 budget 'own = Synth::proces' '[allocations]' '0 0 Synth::proces'
	gate 2 Synth
}

@test "the stacks that share a line get one message, with all their calls" {
	gcc -g -o thrice -xc - <<<'void *malloc(unsigned long), *volatile kept; void hot(void) { kept = malloc(1); }
		int main(void) { hot();
			hot();
			hot(); }'
	run -1 --separate-stderr "$CALLBLAME" run --forbid hot --top 2 -- ./thrice
	same "$(grep -o 'error: .*' <<<"$stderr")" "error: malloc is forbidden beneath hot: calls 3 > 0"
}
