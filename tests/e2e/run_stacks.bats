#!/usr/bin/env bats
# The stacks of `callblame run --perf`.
# shellcheck disable=SC2154 # `run` sets stderr

load common

setup_file() {
	export PLAIN=$BATS_FILE_TMPDIR/plain FRAMED=$BATS_FILE_TMPDIR/framed
	compile "$PLAIN" perf_hidden.cc -O2
	compile "$FRAMED" perf_hidden.cc -O2 -fno-omit-frame-pointer
}

# record [OPTION...] -- PROGRAM...: leaves a JSON report in $output.
record() {
	needs_root "probes"
	run -0 --separate-stderr "$CALLBLAME" run --perf --format json --top 0 --watch "${WATCHED:-allocations}" "$@"
}

# mine [VALUE]: the rows of `allocations` but for libstdc++'s emergency pool, sorted.
mine() {
	jq -r --arg value "${1:-calls}" '[.tables[] | select(.title == "allocations") | .rows[] |
		select(.bytes < 70000) | "\(.name)=\(.[$value])"] | sort | join(" ")' <<<"$output"
}

@test "each kind of build is blamed through libraries and tail calls, and never on a grandparent" {
	local flags
	for flags in "" -no-pie -fno-plt -static "-fcf-protection -Wl,-z,ibtplt,-z,now"; do
		# shellcheck disable=SC2086 # several flags
		compile program perf_hidden.cc -O2 $flags
		record -- ./program
		has "$flags: $(mine)" "$flags: Calls::make=2 [unknown] <- by_pointer=4 "
		has "$flags: $(mine)" " deletes=2 in_loop=6 through_libc=1 through_libstdcxx=1 wrapper=1"
		has "$flags: $(mine bytes)" "deletes=12 in_loop=30 through_libc=6 through_libstdcxx=513 wrapper=3"
		lacks "$stderr" "[unknown]"
	done
}

@test "a register that holds malloc's address hides nobody" {
	COMPILER=clang++ compile program perf_hidden.cc -O2 -fno-plt
	record -- ./program
	has "$(mine)" " in_loop=6 "
}

@test "a realigned frame is unwound" {
	record --depth 3 -- "$PLAIN"
	has "$(mine)" "through_libc <- realigned <- main=1"
}

@test "a kept recording reads the same after the program is rebuilt" {
	export HOME=$PWD
	cp "$PLAIN" program
	record --keep kept -- ./program
	compile program perf_callers.c -O0
	same "$("$CALLBLAME" --watch allocations --format json --top 0 kept | jq .tables)" \
		"$(jq .tables <<<"$output")"
}

@test "frame pointers blame no grandparent either, and say how to learn more" {
	record --call-graph fp -- "$FRAMED"
	has "$(mine)" "[unknown] <- by_pointer=3"
	lacks "$(mine)" " by_pointer=4"
	lacks "$(mine)" strdup
	same "$(grep -c 'callblame:' <<<"$stderr")" 1
	has "$stderr" "record again with --call-graph dwarf"
}

@test "a tail call is restored after a call through the GOT" {
	compile program perf_callers.c -O0 -fno-plt -fPIC -shared -Dstatic= -Dmain=run
	gcc -O0 -fno-plt -o host -xc - -xnone ./program <<<'int run(void); int main(void) { return run(); }'
	record --call-graph fp -- ./host
	same "$(mine)" "by_pointer=5 direct=7 helper=3 wrapper=2"
}

@test "a build with no frame pointers gets no advice if every caller is known" {
	compile program perf_callers.c -O1 -fno-inline -fomit-frame-pointer
	record --call-graph fp -- ./program
	same "$(mine)" "by_pointer=5 direct=7 helper=3 wrapper=2"
	same "$stderr" ""
}

@test "a copy of the stack that is too short is said to be, and a longer one will do" {
	record -- "$PLAIN" large
	has "$(mine)" "[unknown]=1"
	has "$stderr" "--call-graph dwarf,65528"
	record --call-graph dwarf,65528 -- "$PLAIN" large
	has "$(mine)" "above_large_frame=1"
	same "$stderr" ""
}

@test "a watched virtual function keeps its caller" {
	local kind
	for kind in dwarf fp; do
		WATCHED=Calls::make,Jumps::make record --call-graph $kind -- "$FRAMED"
		same "$(rows Calls::make <<<"$output") $(rows Jumps::make <<<"$output")" \
			"by_pointer=2 by_pointer=3"
	done
}

@test "one form of operator delete that jumps to another counts once" {
	local kind
	for kind in dwarf fp; do
		WATCHED='operator delete' record --call-graph $kind -- "$FRAMED"
		has "$(rows 'operator delete' <<<"$output") " "deletes=2 "
	done
}

@test "--call-graph takes only what perf does, and only with --perf" {
	local kind
	for kind in lbr 'dwarf,' dwarf,0 dwarf,8k dwarf,65529; do
		run -2 "$CALLBLAME" run --perf --call-graph "$kind" -- "$PLAIN"
		has "$output" "--call-graph is fp, dwarf or"
	done
	run -2 "$CALLBLAME" run --call-graph fp -- "$PLAIN"
	has "$output" "belongs to \`callblame run --perf\`"
}

@test "a recording stops at half of the free disk space, and says so" {
	needs_root "probes, and a small file system"
	compile busy disk_filler.c -fno-builtin
	mkdir small
	# shellcheck disable=SC2016 # for the inner shell
	run -0 unshare --mount sh -c 'mount -t tmpfs -o size=600m none small &&
		TMPDIR=small "$0" run --perf --watch malloc -- ./busy small' "$CALLBLAME"
	has "$output" "warning: the recording stopped at half of the free disk space"
	has "$output" " main"
}
