#!/usr/bin/env bats
# The stacks of `callblame run --perf`.
# shellcheck disable=SC2154,SC2034 # `run` sets stderr, and `table` reads IDLE

load common
load run_perf

setup_file() {
	export PLAIN=$BATS_FILE_TMPDIR/plain FRAMED=$BATS_FILE_TMPDIR/framed
	compile "$PLAIN" perf_hidden.cc -O2
	compile "$FRAMED" perf_hidden.cc -O2 -fno-omit-frame-pointer
}

# The rows of perf_hidden.cc, but for libstdc++'s pool, which sorts between these two.
BEFORE="Calls::make=2"
AFTER="by_pointer=4 deletes=2 in_loop=6 through_libc=1 through_libstdcxx=1 wrapper=1"

@test "each kind of build is blamed through libraries and tail calls, and never on a grandparent" {
	local flags
	for flags in "" -no-pie -fno-plt "-fcf-protection -Wl,-z,ibtplt,-z,now"; do
		# shellcheck disable=SC2086 # several flags
		compile program perf_hidden.cc -O2 $flags
		record 0 -- ./program
		same "$flags: $(table)" "$flags: $BEFORE $POOL=1 $AFTER"
		same "$flags: $(table bytes)" "$flags: Calls::make=18 $POOL=72704 by_pointer=25 \
deletes=12 in_loop=30 through_libc=6 through_libstdcxx=513 wrapper=3"
		lacks "$stderr" "[unknown]"
	done
}

@test "so is a static one" {
	compile program perf_hidden.cc -O2 -static
	record 0 -- ./program idle run
	local IDLE=$output
	record 0 -- ./program
	same "$(table)" "$BEFORE $AFTER"
}

@test "a register that holds malloc's address hides nobody" {
	COMPILER=clang++ compile program perf_hidden.cc -O2 -fno-plt
	record 0 -- ./program
	same "$(indirect)" by_pointer
	same "$(table)" "$BEFORE $POOL=1 $AFTER"
}

@test "a realigned frame is unwound" {
	record 0 --depth 3 --focus realigned -- "$PLAIN"
	same "$(table)" "through_libc <- realigned <- main=1"
}

@test "a kept recording reads the same after the program is rebuilt" {
	cp "$PLAIN" program
	record 0 --keep kept -- ./program
	compile program perf_callers.c -O0
	run -0 --separate-stderr "$CALLBLAME" --format json --top 0 kept
	same "$(indirect)" by_pointer
	same "$(table)" "$BEFORE $POOL=1 $AFTER"
}

# The four that are lost: the pool, two calls of strdup, and the stream's buffer.
@test "frame pointers blame no grandparent either, and say how to learn more" {
	record 0 --watch allocations --call-graph fp -- "$FRAMED"
	same "$(table)" "Calls::make=2 [unknown]=4 by_pointer=3 deletes=2 in_loop=6 wrapper=1"
	same "$(grep -c 'callblame:' <<<"$stderr")" 1
	has "$stderr" "record again with --call-graph dwarf"
}

@test "a tail call is restored after a call through the GOT" {
	compile program perf_callers.c -O0 -fno-plt -fPIC -shared -Dstatic= -Dmain=run
	gcc -O0 -fno-plt -o host -xc - -xnone ./program <<<'int run(void); int main(void) { return run(); }'
	record 0 --call-graph fp -- ./host
	same "$(table)" "by_pointer=5 direct=7 helper=3 wrapper=2"
}

@test "a wrapper in another library is blamed, though it leaves by a tail call" {
	gcc -O2 -shared -fPIC -o libwrap.so -xc - <<<'#include <stdlib.h>
		void *wrap(size_t size) { return malloc(size + 1); }'
	gcc -o host -xc - -xnone ./libwrap.so <<<'void *wrap(long); int main(void) { return !wrap(1); }'
	record 0 --depth 2 -- ./host
	same "$(table)" "wrap <- main=1"
}

@test "a build with no frame pointers gets no advice if every caller is known" {
	compile program perf_callers.c -O1 -fno-inline -fomit-frame-pointer
	record 0 --watch allocations --call-graph fp -- ./program
	same "$(table)" "by_pointer=5 direct=7 helper=3 wrapper=2"
	same "$stderr" ""
}

@test "a copy of the stack that is too short is said to be, and a longer one will do" {
	record 0 -- "$PLAIN" large
	same "$(table)" "$BEFORE [unknown]=1 $POOL=1 $AFTER"
	has "$stderr" "--call-graph dwarf,65528"
	record 0 --watch allocations --call-graph dwarf,65528 -- "$PLAIN" large
	same "$(table)" "$BEFORE $POOL=1 above_large_frame=1 $AFTER"
	same "$stderr" ""
}

@test "a watched virtual function keeps its caller" {
	local kind
	for kind in dwarf fp; do
		record 0 --watch Calls::make,Jumps::make --call-graph $kind -- "$FRAMED"
		same "$(table calls Calls::make) $(table calls Jumps::make)" "by_pointer=2 by_pointer=3"
	done
}

@test "one form of operator delete that jumps to another counts once" {
	local kind
	for kind in dwarf fp; do
		record 0 --watch 'operator delete' --call-graph $kind -- "$FRAMED"
		same "$(table calls 'operator delete')" "deletes=2 through_libstdcxx=1"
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
