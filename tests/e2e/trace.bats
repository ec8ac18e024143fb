#!/usr/bin/env bats
# The tables of a C++ program with known counts, through the reader and the plugin alike.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common
load uftrace

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile parser parser.cc -pg -O0 -g -fno-builtin
	compile optimised parser.cc -O2 -fno-builtin -finstrument-functions \
		-finstrument-functions-exclude-file-list=/usr/include/c++
}

parser() {
	record "$@" "$BATS_FILE_TMPDIR/parser"
}

@test "the default watches get their tables" {
	parser
	both
	same "$(jq -c '[.tables[].title]' <<<"$output")" \
		'["allocations","List","Str","slice","operator new","operator new[]","malloc","calloc","realloc"]'
	same "$(rows List <<<"$output")" "Parser::ParseWord=5 Lexer::Read=2 Guard::~Guard=1"
	same "$(rows Str <<<"$output")" "Parser::ParseWord=1 Str::slice=1"
	same "$(rows allocations <<<"$output")" "fill_vector=3 use_c_allocators=3 catcher=1"
	same "$(warnings)" ""
}

@test "a table is laid out as documented" {
	parser
	run -0 --separate-stderr plugin --watch List=List::List --top 2
	same "$output" "List
        calls  caller
62.50%      5  Parser::ParseWord  parser.cc:38
25.00%      2  Lexer::Read        parser.cc:50
12.50%      1  ... 1 more
            8  TOTAL"
}

@test "with a named watch, stacks count that watch alone, and FOCUS speaks of it" {
	parser
	both --report top --value calls --watch List::List --focus Lexer::Read
	same "$(rows top total <<<"$output")" "List::List=2 Lexer::Read=2 main=2"
	same "$(warnings)" "FOCUS dropped 6 of 8 calls (75.00%) from List::List"
	both --report tree --value calls --watch allocations --invert --hide-skipped
	same "$(jq -r '.tables[] | "\(.watch)=\(.totals.calls)"' <<<"$output")" allocations=7
	run -0 --separate-stderr plugin --report folded --watch allocations --hide-skipped
	same "$output" "main;catcher;operator new[] 1
main;fill_vector;operator new 3
main;use_c_allocators;calloc 1
main;use_c_allocators;malloc 1
main;use_c_allocators;realloc 1"
}

@test "blame passes through the standard library, and placement new is not counted" {
	parser
	both --watch 'operator new'
	same "$(rows 'operator new' <<<"$output")" "fill_vector=3"
	both --watch 'operator new' --skip none
	same "$(rows 'operator new' <<<"$output")" "std::__new_allocator::allocate=3"
	both --watch 'placed=operator new(unsigned long, void*)'
	same "$(rows placed <<<"$output")" "only_placement=7 fill_vector=4"
}

@test "an exception leaves the stack right" {
	parser
	both --watch 'List::List, operator new[]' --depth 3
	has "$(rows List::List <<<"$output")" "Guard::~Guard <- thrower <- catcher=1"
	same "$(rows 'operator new[]' <<<"$output")" "catcher <- main=1"
}

@test "an optimised build with -finstrument-functions gives the same callers" {
	record "$BATS_FILE_TMPDIR/optimised"
	both
	same "$(rows List <<<"$output")" "Parser::ParseWord=5 Lexer::Read=2 Guard::~Guard=1"
	same "$(rows 'operator new' <<<"$output")" "fill_vector=3"
}

@test "sizes come from the arguments, with calloc's product and a watch's @argN" {
	parser -A 'malloc@arg1' -A 'calloc@arg2/u,arg1/u' -A 'realloc@arg1/p,arg2' -A 'Arena::alloc@arg2/i32'
	both --watch 'malloc, calloc, realloc, Arena::alloc@arg2, allocations'
	same "$(jq -c '[.tables[].totals.bytes]' <<<"$output")" "[null,100,300,200,64]"
	same "$(rows allocations bytes <<<"$output")" "fill_vector=null use_c_allocators=600 catcher=null"
}

@test "an allocation is counted once, and takes its size from the malloc beneath it" {
	parser -l -A 'malloc@arg1'
	both --watch 'allocations, operator new' --focus fill_vector
	same "$(rows allocations <<<"$output")" "fill_vector=3"
	same "$(rows 'operator new' bytes <<<"$output")" "fill_vector=28"
	both --watch allocations --focus fill_vector --report sizes
	same "$(rows allocations <<<"$output")" "4..7=1 8..15=1 16..31=1"
}

@test "allocations stay right under FOCUS, and beside a pool that shares the title" {
	parser -l -A 'malloc@arg1' -A 'Arena::alloc@arg2/i32'
	both --watch allocations --focus malloc
	has "$(rows allocations <<<"$output")" "fill_vector=3"
	both --watch 'allocations, allocations=Arena::alloc@arg2'
	has "$(rows allocations bytes <<<"$output")" "use_arena=64"
	both --report top --value bytes
	has "$(warnings)" "calls to calloc have no recorded size"
}

@test "payloads of every kind are stepped over" {
	parser
	both --report tree --value calls
	local expected=$output
	for options in "-a" "-A . -R ." "-A describe@arg1/s,arg2/S,arg3/c,fparg1/64 -R describe@retval/f64" \
		"--match glob -A Str::*@arg2/s -A *@arg1/x16" "-T describe@read=proc/statm -W cpu" \
		"-A .@arg1,plt -R ^std::@retval/i32"; do
		set -f
		# shellcheck disable=SC2086 # a list of words
		parser $options
		both --report tree --value calls
		same "$output" "$expected"
	done
	parser --demangle=no -A '^_ZN3Str@arg2/s'
	SCRIPT=--demangle=no both --report tree --value calls
	same "$output" "$expected"
}

@test "a payload that the specs misdescribe is refused by name" {
	parser -A 'describe@arg1/s'
	sed -i 's|describe@arg1/s|describe@arg1/x|' uftrace.data/info
	run -2 --separate-stderr "$CALLBLAME"
	has "$stderr" "recorded for describe do not fit"
	has "$stderr" "uftrace script -S"
	same "$output" ""
}

@test "a sized operator delete and the plain one that it calls are one call" {
	echo 'int main() { for (int i = 0; i < 10; i++) delete new long; }' >delete.cc
	g++ -pg -o delete delete.cc
	record -l ./delete
	both --watch 'operator delete, __cxa_throw'
	same "$(rows 'operator delete' <<<"$output")" "main=10"
	has "$(warnings)" "__cxa_throw (uftrace never records it"
}

@test "template instances get tables of their own" {
	parser
	both --watch List::List --names templates
	same "$(jq -r '[.tables[] | "\(.title)=\(.totals.calls)"] | join(" ")' <<<"$output")" \
		"List::List=8 List<Str*>::List=5 List<int>::List=3"
	both --watch 'List<Str*>::List'
	same "$(rows 'List<Str*>::List' <<<"$output")" "Parser::ParseWord=5"
}

@test "time is what uftrace report says" {
	parser --no-sched
	both --report top
	local name expected
	for name in main fill_vector Parser::ParseWord List::List; do
		expected=$("$UFTRACE" report -f total,self,call |
			awk -v name="$name" '$6 == name { print $1, $2, $3, $4, $5 }')
		run -0 --separate-stderr "$CALLBLAME" top --top 0
		agree "$(awk -v name="$name" '$9 == name { print $5, $6, $2, $3, $7 }' <<<"$output")" "$expected"
	done
	both --watch List::List --value time
	agree "$(total List::List time <<<"$output")" \
		"$("$CALLBLAME" top --top 0 --format json | jq '.tables[0].rows[] | select(.name == "List::List").total')"
}

@test "a stub and the function behind it are one call, in the function's library" {
	compile libflow.so flow_library.c -pg -shared -fPIC
	echo 'void library_entry(void (*)(void)); void f(void) {} int main() { library_entry(f); }' >main.c
	gcc -pg -o main main.c ./libflow.so
	record ./main
	both --watch library_entry --report callers,libs
	same "$(rows library_entry <<<"$output")" "main=1"
	has "$(rows libs <<<"$output")" "libflow.so=2"
}

@test "the JSON program: the top row is the program's, and the counts are uftrace's" {
	record -l "$(json_program -O0 -pg)" "${JSON_FILE%/*}/iso_3166-3.json"
	both
	has "$(jq -r '.tables[0].rows[0].name' <<<"$output")" "nlohmann::"
	local report
	report=$("$UFTRACE" report --demangle=no -f call)
	agree "$(total 'operator new' <<<"$output")" "$(awk '$2 == "_Znwm" { print $1 }' <<<"$report")"
	agree "$(total malloc <<<"$output")" "$(awk '$2 == "malloc" { print $1 }' <<<"$report")"
}

@test "options that drop calls are reported, but not the program's own" {
	for option in "-t 1ms" "-D 3" "-N fill_vector" "-F catcher" "--depth=2"; do
		# shellcheck disable=SC2086 # a list of words
		parser $option
		run -0 --separate-stderr "$CALLBLAME"
		has "$stderr" "recorded with ${option/--depth=/-D }, which drops calls"
	done
	both
	has "$(warnings)" "which drops calls"
	record -A 'operator new@arg1' "$BATS_FILE_TMPDIR/parser" -t 1ms
	both
	lacks "$(warnings)" "drops"
}

@test "-C is mentioned only where it matters" {
	parser -C '^malloc$' -C 'operator new' -C List::List
	both --watch 'malloc, operator new, List::List'
	same "$(total List::List <<<"$output") $(warnings)" "8 "
	both --watch 'malloc, fill_vector, Str::slice'
	has "$(warnings)" "not recorded for fill_vector, Str::slice,"
	both --report top
	has "$(warnings)" "(uftrace -C)"
}

@test "the plugin honours uftrace's filters" {
	parser
	SCRIPT="-H Lexer::Read -N catcher" run -0 --separate-stderr plugin --format json
	same "$(rows List <<<"$output")" "Parser::ParseWord=5 main=2"
}

@test "a watch that matches nothing gets a hint" {
	parser --no-libcall
	both --watch 'ParseWord, operator new, malloc'
	same "$(jq '.tables | length' <<<"$output")" 0
	has "$(warnings)" "ParseWord (did you mean Parser::ParseWord?), operator new (only placement new"
	has "$(warnings)" "no library calls"
}

@test "a stripped program's functions are unknown, and that is reported" {
	strip -o stripped "$BATS_FILE_TMPDIR/parser"
	record ./stripped
	both --watch malloc
	same "$(rows malloc <<<"$output")" "[unknown]=1"
	has "$(warnings)" "is it stripped?"
}

# bats test_tags=once
@test "script --record works, and record -S is declined" {
	CALLBLAME_FORMAT=json run -0 --separate-stderr "$UFTRACE" script --no-pager --record -S "$LOADER" \
		"$BATS_FILE_TMPDIR/parser" --top
	same "$(total List <<<"$output")" 8
	run -1 "$UFTRACE" record -S "$LOADER" "$BATS_FILE_TMPDIR/parser"
	has "$output" "script --record"
}

# bats test_tags=once
@test "the loader has an exit callback only when a report needs time" {
	callbacks() {
		CALLBLAME_VALUE=$1 python3 -B <<<"import runpy
print(*sorted(name for name in runpy.run_path('$LOADER') if name.startswith('uftrace_')))"
	}
	same "$(callbacks calls)" "uftrace_begin uftrace_end uftrace_entry"
	same "$(callbacks time)" "uftrace_begin uftrace_end uftrace_entry uftrace_exit"
}

# bats test_tags=once
@test "under uftrace, a bad setting or a failed write is a non-zero status" {
	parser
	echo 'CALLBLAME_TPO=5' >callblame.env
	run -2 --separate-stderr plugin
	same "$stderr" "callblame: callblame.env:1: unknown setting CALLBLAME_TPO; did you mean CALLBLAME_TOP?"
	rm callblame.env
	run -2 --separate-stderr plugin -o /dev/full
	has "$stderr" "cannot write /dev/full: No space left"
	to_full() { plugin >/dev/full; }
	run -2 --separate-stderr to_full
	has "$stderr" "cannot write standard output"
}

# recorded_as VERSION OPTIONS: changes what the recording says of how it was made.
recorded_as() {
	LC_ALL=C sed -i -e "s|^uftrace_version:.*|uftrace_version:$1 ( dwarf )|" \
		-e "s|^cmdline:.*|cmdline:uftrace record $2 parser|" uftrace.data/info
	run -0 --separate-stderr "$CALLBLAME" --format json || return 3
	warnings | sed -n 's/.*recorded with \(.*\), which drops calls.*/\1/p'
}

@test "an option means what it did in the version that recorded" {
	parser
	local version options dropping
	while IFS='|' read -r version options dropping; do
		same "$version $options: $(recorded_as "$version" "$options")" "$version $options: $dropping"
	done <<-'END'
		v0.9|-L /lib -H server --event sdt:probe -t 1ms|-t 1ms
		v0.11|-lL/lib|
		v0.12-141-g1f3f|-L parser.cc|-L parser.cc
		v0.13|--loc parser.cc|-L parser.cc
		v1.0|-L parser.cc|-L parser.cc
		v0.9.4|--notrace f|-N f
		v0.10|--notrace f -N g|-N g
		v0.12|--notrace f|-N f
		v0.12|-Z 100|
		v0.12|-Z 100 -P .|-Z 100
		v0.13|-Z 100|-Z 100
	END
}

@test "under an old uftrace, the plugin's -L is no filter" {
	parser
	cat >old.py <<-END
		import runpy
		globals().update((k, v) for k, v in runpy.run_path("$LOADER").items() if k.startswith("uftrace_"))
		begin = uftrace_begin
		def uftrace_begin(context):
		    begin(dict(context, version="v0.11 ( dwarf )"))
	END
	SCRIPT="-L parser.cc" run -0 plugin
	has "$output" "-L parser.cc drops calls"
	LOADER=$PWD/old.py SCRIPT="-L parser.cc" run -0 plugin
	lacks "$output" "drops calls"
}

@test "filters that uftrace record ignores are not reported" {
	parser
	both
	local whole=$output
	parser -H fill_vector -r '~1us' --tid 1
	both
	same "$output" "$whole"
}

@test "the allocations inside libc that a trace implies are counted, and no others" {
	cat >hidden.c <<-'END'
		#include <stdio.h>
		#include <stdlib.h>
		#include <string.h>
		int main(void) {
			char here[4096];
			for (int i = 0; i < 3; i++) free(strdup("text"));
			fclose(fopen("/dev/null", "r"));
			free(malloc(1));
			return !realpath(".", here);
		}
	END
	gcc -pg -fno-builtin -o hidden hidden.c
	record ./hidden
	local note="\`allocations\` leaves out at least 4 made inside strdup (3 calls), fopen (1 call), and any made inside realpath (1 call),"
	run -0 plugin
	has "$output" "uftrace.data: $note"
	cp -r uftrace.data again
	run -0 "$CALLBLAME" uftrace.data again
	has "$output" "uftrace.data: $note"
	has "$output" "again: $note"
	run -0 "$CALLBLAME" --watch malloc
	lacks "$output" "leaves out"

	# A library's own function of such a name is not libc's.
	echo 'char *regcomp(void) { return 0; }' | gcc -shared -fPIC -o libown.so -x c -
	echo 'char *regcomp(void); int main(void) { return !!regcomp(); }' >own.c
	gcc -pg -o own own.c "$PWD/libown.so"
	record ./own
	run -0 "$CALLBLAME" --watch regcomp,allocations
	has "$output" main
	lacks "$output" "leaves out"
}
