#!/usr/bin/env bats
# The recorder watches any function, by patching its entry.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load run

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile entries entries.c -O2
	compile optimised optimised.cc -O2
	export BUILT=$PWD
}

@test "entries that are short, branched into, rip-relative or calls are patched" {
	local name names=(one_byte landing reads_global branches_first loops_to_start loops_inside loops_far
		calls_first calls_pointer is_jumped_into packed chosen)
	for name in "${names[@]}"; do
		unchanged --watch "$name" -- "$BUILT/entries"
		same "$name: $(table calls "$name")" "$name: main=10"
	done
	unchanged --watch "$(printf 'all=%s,' "${names[@]}") allocations" --depth 3 -- "$BUILT/entries"
	same "$(table calls all)" "main=120"
	same "$(table)" "allocates <- calls_first <- main=10 allocates <- calls_pointer <- main=10"
}

@test "a watch that cannot be placed is a warning that fails a check" {
	record 0 --watch 'hopeless, landing' --keep kept -- "$BUILT/entries"
	agree "$(printed)" "$("$BUILT/entries")"
	has "$stderr" "warning: cannot patch hopeless in entries"
	run -2 "$CALLBLAME" check --budget budget --update --watch landing kept
	strip -o stripped "$BUILT/entries"
	record 0 --watch landing -- ./stripped
	has "$stderr" "warning: no symbol matches landing, and $PWD/stripped is stripped"
}

@test "so are two functions that the linker has made one" {
	gcc -O2 -ffunction-sections -fuse-ld=gold -Wl,--icf=all -o folded -xc - <<<'
		__attribute__((noipa)) int one(int x) { return x * 1001 + 7; }
		__attribute__((noipa)) int other(int x) { return x * 1001 + 7; }
		int main(int count, char **words) { return one(count) - other(count); }'
	record 0 --watch one -- ./folded
	has "$stderr" "warning: one and other are one function in folded"
}

@test "@argN takes a size from a register or from the stack" {
	record 0 --watch 'Arena::alloc@arg2' -- "$BUILT/optimised"
	same "$(table bytes Arena::alloc)" from_arena=400
	record 0 --watch 'eighth@arg8' -- "$BUILT/entries"
	same "$(table bytes eighth)" main=1000
}

@test "@argN is the argument of the source, whichever register that is in" {
	local compiler level
	for compiler in g++ clang++; do
		for level in 0 2 '0 -pg'; do
			# shellcheck disable=SC2086 # a list of words
			COMPILER=$compiler compile arguments arguments.cc -std=c++17 -g -O$level
			record 0 --watch 'all=Pool::Pool@arg3, all=Pool::returns_object@arg2, all=after_*@arg2,
				all=on_stack@arg4, all=narrow@arg1' -- ./arguments
			same "$compiler $level $(table bytes all)" "$compiler $level main=6000 passes_wide=1000"
		done
	done
	rustc -g -o arguments - <<<'fn take(name: &str, size: usize) -> Vec<u8> { vec![0; size + name.len()] }
		fn main() { take("a", 100); }'
	record 0 --watch 'all=*::take@arg2' -- ./arguments
	same "$(table bytes all)" rust_out::main=100
}

@test "a function that the kernel supplies is a warning, not a count of 0" {
	gcc -o clock -xc - <<<'#include <time.h>
		int main(void) { struct timespec now; clock_gettime(CLOCK_MONOTONIC, &now); return !time(0); }'
	record 0 --watch time,clock_gettime -- ./clock
	same "$(table calls clock_gettime)" main=1
	has "$stderr" "warning: cannot patch time in libc.so.6"
}

@test "a caller that has another's calls says so, in a saved profile too" {
	gcc -O2 -o twins -xc - <<<'#include <stdlib.h>
		static void *volatile block;
		static __attribute__((noinline)) void node(void) { block = malloc(16); }
		static __attribute__((noinline)) void edge(void) { block = malloc(16); }
		int main(void) { node(); node(); edge(); }'
	record 0 --keep kept -- ./twins
	same "$(table)" edge=3
	has "$stderr" "edge has the calls of another function too"
	has "$("$CALLBLAME" kept 2>&1)" "edge has the calls of another function too"
}

@test "a library that is loaded from a descriptor has its names and lines" {
	gcc -g -shared -fPIC -o plugin.so -xc - <<<'#include <stdlib.h>
		void entry(void) { free(malloc(10)); }' -fno-builtin
	record 0 -- /usr/bin/python3 -c 'import ctypes, os
copy = os.memfd_create("plugin")
os.write(copy, open("plugin.so", "rb").read())
ctypes.CDLL(f"/proc/self/fd/{copy}").entry()'
	same "$(jq -c '.tables[0].rows[] | select(.name == "entry") | [.calls, .line]' <<<"$output")" "[1,2]"
}

@test "every kind of pattern finds its function" {
	for watch in Arena::alloc 'Arena::*' '*::alloc' 'Are*a::al*' '/^Ar.na::/' 'Arena::alloc(unsigned long)' _ZN5Arena5allocEm; do
		record 0 --watch "it=$watch" --focus from_arena -- "$BUILT/optimised"
		same "$watch $(table calls it)" "$watch from_arena=10"
	done
}

@test "a library's function is watched, also one that the loader chooses or that is opened later" {
	gcc -O0 -fno-builtin -o copies -xc - <<<'#include <string.h>
		char a[64], b[64];
		void copy(void) { memcpy(a, b, 40); }
		void move(void) { memmove(a, b, 30); }
		int main(void) { for (int i = 0; i < 3; i++) copy(), move(), move(); return strlen(a); }'
	record 0 --watch 'memcpy@arg3, strlen' --focus main -- ./copies
	same "$(table bytes memcpy) $(table calls strlen)" "copy=120 main=1"
	compile loader loader.c
	compile libwork.so loaded_library.c -O2 -shared -fPIC
	record 0 --watch in_library -- ./loader opens ./libwork.so ./libwork.so
	same "$(table calls in_library)" work=2
}

@test "one form of operator delete that jumps to another counts once" {
	compile hidden perf_hidden.cc -O2
	record 0 --watch 'operator delete' --focus deletes -- ./hidden
	same "$(table calls 'operator delete')" deletes=2
}

@test "a constructor or destructor counts once, through all its variants and thunks" {
	local compiler flags
	for compiler in g++ clang++; do
		for flags in -O0 "-O2 -fno-inline"; do
			# shellcheck disable=SC2086 # several flags
			$compiler $flags -o variants -xc++ - <<<'
				volatile int seen;
				struct A { virtual ~A() { seen = 1; } };
				struct B { virtual ~B() { seen = 2; } };
				struct C : A, B { C(); ~C() override; };
				C::C() { seen = 3; }
				C::~C() { seen = 4; }
				int main() { B *volatile b = new C; delete b; C c; }'
			record 0 --watch 'C::C, C::~C' -- ./variants
			same "$compiler $flags: $(total C::C <<<"$output") $(total 'C::~C' <<<"$output")" "$compiler $flags: 2 2"
		done
	done
}

@test "the default tables are those that the plugin gives on a -pg build" {
	compile plain parser.cc -O0 -fno-builtin
	compile traced parser.cc -O0 -fno-builtin -pg
	LD_BIND_NOW=1 uftrace record -l ./traced
	local rows='[.tables[] | [.title, (.rows[] | [.name, .calls])]]' expected
	expected=$(uftrace script --no-pager -S "$LOADER" -- --format json --top 0 --focus main 2>/dev/null | jq -c "$rows")
	record 0 --focus main -- ./plain
	same "$(jq '.tables | length' <<<"$output")" 9
	agree "$(jq -c "$rows" <<<"$output")" "$expected"
}

@test "with -finstrument-functions, an inlined function can be watched" {
	local compiler flags
	for compiler in g++ clang++; do
		for flags in "-O2 -g" "-O2 -g -fno-plt" -O0; do
			# shellcheck disable=SC2086 # several flags
			COMPILER=$compiler compile program parser.cc -finstrument-functions $flags
			record 0 --watch 'List::List, Str::Str' -- ./program
			same "$compiler $flags: $(table calls List::List), $(table calls Str::Str)" \
				"$compiler $flags: Guard::~Guard=1 Lexer::Read=2 Parser::ParseWord=5, Parser::ParseWord=1 Str::slice=1"
		done
	done
}

@test "a uprobe on a patched function disturbs neither" {
	needs_root "probes"
	local group=cbtest_$BASHPID
	perf probe -q -f -x "$BUILT/entries" -a "$group:entry=calls_first"
	run --separate-stderr perf stat -x, -e "$group:*" "$CALLBLAME" run --format json --watch calls_first -- "$BUILT/entries"
	perf probe -q -d "$group:*"
	same "$status $(table calls calls_first)" "0 main=10"
	has "$stderr" "10,,$group:entry"
}
