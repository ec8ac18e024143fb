#!/usr/bin/env bats
# What is a leak and what is the runtime's, and the peak and the leaks against valgrind's DHAT.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile plain runtime_blocks.cc -O0
	COMPILER=clang++ compile static runtime_blocks.cc -O2 -D_FORTIFY_SOURCE=2 -static-libstdc++
	strip -o stripped static
	compile stripped_fixed runtime_blocks.cc -O0 -static-libstdc++ -no-pie -s
	compile dhat_rules.so dhat_rules.c -shared -fPIC -fno-builtin
}

# leaks PROGRAM [ARG]: the callers that leak, as NAME=BYTES.
leaks() {
	rm -f report
	"$CALLBLAME" run --watch allocations --own 'leak_*' --top 0 --format json -o report \
		-- "$BATS_FILE_TMPDIR/$1" "${@:2}" </dev/null >/dev/null 2>&1 || same "$? ${2-}" "137 kill"
	jq -r '.tables[0] | [(.rows[] | select(.leaked > 0) | "\(.name)=\(.leaked)")] | sort | join(" ")' report
}

@test "a clean program leaks nothing, even if it is killed" {
	for program in plain static stripped stripped_fixed; do
		for ending in '' kill; do
			same "$(leaks $program $ending)" ""
			same "$(total allocations leaked <report)" 0
			(($(total allocations peak <report) > 200000))
		done
	done
}

@test "what libc and libstdc++ hand to the program leaks" {
	local found expected='asprintf fopen from_thread getaddrinfo getline glob iconv memstream newlocale
		once opendir realpath regcomp scanf strdup stream string tsearch'
	for program in plain static; do
		# Optimised, the thread's function leaves no frame.
		found=$(leaks $program leak | sed 's/\[unknown\]/from_thread/; s/leak_//g' | xargs -n 1 | sort | xargs)
		same "$(tr -d '=0-9' <<<"$found")" "$(xargs <<<"$expected")"
		for row in asprintf=20 from_thread=11 memstream=30 once=7 realpath=10 scanf=5 strdup=10 string=132; do
			has " $found " " $row "
		done
	done
}

@test "stripping a program that links libstdc++ statically hides none of its leaks" {
	leaks static leak
	local named
	named=$(total allocations leaked <report)
	leaks stripped leak
	agree "$(total allocations leaked <report)" "$named"
	# A file buffer like those of the standard streams: the object, and its 100 bytes.
	g++ -x c++ -O2 -static-libstdc++ -s -o own - <<-'EOF'
		#include <ext/stdio_filebuf.h>
		using Buffer = __gnu_cxx::stdio_filebuf<char>;
		int main() { new Buffer(stdout, std::ios::out, 100); printf("%zu", sizeof(Buffer) + 100); }
	EOF
	run -0 --separate-stderr "$CALLBLAME" run --format json -o report -- ./own
	agree "$(total allocations leaked <report)" "$output"
}

@test "libstdc++'s reserve for exceptions is no leak in a stripped program that links it statically" {
	echo 'int main() { try { throw 1; } catch (int) {} }' | g++ -x c++ -static-libstdc++ -s -o bare -
	run -0 --separate-stderr "$CALLBLAME" run --format json -- ./bare
	same "$(total allocations leaked <<<"$output")" 0
	(($(total allocations peak <<<"$output") > 70000))
}

dhat() {
	valgrind -q --tool=dhat --num-callers=500 --read-inline-info=no --dhat-out-file=dhat.json \
		--soname-synonyms=somalloc=nouserintercepts "$@" >/dev/null
}

@test "a Rust program leaks only what it forgets" {
	echo 'fn main() { std::io::stdin().read_line(&mut String::new()).unwrap(); println!("done");
		std::mem::forget(std::hint::black_box(vec![1u8; 7])); }' >forgets.rs
	local flags
	for flags in -g -O; do
		rustc $flags forgets.rs
		run -0 --separate-stderr "$CALLBLAME" run --format json -- ./forgets </dev/null
		same "$flags $(total allocations leaked <<<"$output")" "$flags 7"
	done
}

# Stripped programs have few names, so this compares the amounts of all calling contexts, in order.
agrees_with_dhat() {
	local pair
	"$CALLBLAME" run --keep kept -o /dev/null -- "$@" >/dev/null
	LD_PRELOAD=$BATS_FILE_TMPDIR/dhat_rules.so dhat "$@"
	for pair in peak=gb leaked=eb; do
		"$CALLBLAME" folded --granularity address --value "${pair%=*}" kept |
			awk '{ print $NF }' | sort -n >"our.${pair%=*}"
		jq ".pps[].${pair#*=} | select(. > 0)" dhat.json | sort -n | diff - "our.${pair%=*}"
	done
	(($(wc -l <our.peak) > 5))
}

# bats test_tags=once
@test "jq's peak, each context's share and its leaks are DHAT's" {
	agrees_with_dhat jq -c '[.[][] | .name] | sort' "$JSON_FILE"
	[[ -s our.leaked ]]
	# DHAT as it comes has the same peak.
	dhat jq -c '[.[][] | .name] | sort' "$JSON_FILE"
	agree "$("$CALLBLAME" --format json kept | total allocations peak)" "$(jq '[.pps[].gb] | add' dhat.json)"
}

# bats test_tags=once
@test "sqlite3's are DHAT's" {
	agrees_with_dhat sqlite3 :memory: "create table t(a); insert into t select value from generate_series(1, 3000);
		select length(group_concat(a)) from t"
}

# bats test_tags=once
@test "those of a C++ program are DHAT's" {
	agrees_with_dhat "$(json_program -O2)" "$JSON_FILE"
}

# bats test_tags=once
@test "those of ls, which leaves much to libc and frees little, are DHAT's" {
	LC_ALL=C.UTF-8 agrees_with_dhat ls -l /usr/share/iso-codes/json
	[[ -s our.leaked ]]
}
