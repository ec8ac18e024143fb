#!/usr/bin/env bats
# What is a leak and what is the runtime's, and the peak and the leaks against valgrind's DHAT.
# shellcheck disable=SC2154,SC2030,SC2031 # `run` sets output and stderr

load common

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile plain runtime_blocks.cc -O0
	COMPILER=clang++ compile static runtime_blocks.cc -O2 -D_FORTIFY_SOURCE=2 -static-libstdc++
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
	for program in plain static; do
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
		found=$(leaks $program leak | sed 's/start_thread/from_thread/; s/leak_//g' | xargs -n 1 | sort | xargs)
		same "$(tr -d '=0-9' <<<"$found")" "$(xargs <<<"$expected")"
		for row in asprintf=20 from_thread=11 memstream=30 once=7 realpath=10 scanf=5 strdup=10 string=132; do
			has " $found " " $row "
		done
	done
}

@test "libc's debug file changes nothing" {
	needs_root "a mount namespace without the debug files"
	# shellcheck disable=SC2016 # for the inner shell
	run -0 --separate-stderr unshare --mount sh -c 'mount -t tmpfs none /usr/lib/debug && exec "$@"' - \
		"$CALLBLAME" run --format json -- "$BATS_FILE_TMPDIR/plain" </dev/null
	same "$(total allocations leaked <<<"$output")" 0
}

@test "what a runtime adds with each use is leaked" {
	compile program suppressed.c -O2 -g
	run -0 --separate-stderr "$CALLBLAME" run --format json --focus sets_variables -- ./program 3
	same "$(total allocations leaked <<<"$output")" 0
	run -0 --separate-stderr "$CALLBLAME" run --format json --focus sets_variables -- ./program 1000
	# Each has its text of 1,009 bytes, and a node of libc's search tree, whose root is set up once.
	same "$(total allocations leaked <<<"$output")" $((1000 * 1009 + 999 * 24))
}

# suppressed LINE...: the leaks that a file of these lines leaves.
suppressed() {
	printf '%b\n' "$@" >rules
	run -0 --separate-stderr "$CALLBLAME" run --format json --top 0 --suppress rules -- ./program 0
	jq -r '[.tables[0].rows[] | select(.leaked > 0) | "\(.name)=\(.leaked)"] | sort | join(" ")' <<<"$output" >left
}

@test "SUPPRESS matches what LeakSanitizer's rules match" {
	compile program suppressed.c -O2 -g
	compile sanitized suppressed.c -O2 -g -fsanitize=leak -fno-omit-frame-pointer
	local rule expected
	while read -r rule expected; do
		suppressed "leak:$rule"
		same "$rule: $(<left)" "$rule: $expected"
		same "$rule: $(LSAN_OPTIONS=suppressions=rules:exitcode=0:use_stacks=0:use_registers=0 ./sanitized 0 2>&1 | sed -n 's/^SUMMARY.* \([0-9]*\) byte.*/\1/p')" \
			"$rule: $(total allocations leaked <<<"$output" | grep -vx 0)"
	done <<-'END'
		cache make_node=20 parse_name=300
		^parse_name$ fill_cache=1000 make_node=20
		^name fill_cache=1000 make_node=20 parse_name=300
		load_*_file fill_cache=1000
		suppressed.c
	END
}

@test "SUPPRESS changes leaks alone, gives its total, and names the rules that matched none" {
	compile program suppressed.c -O2 -g
	suppressed '\xef\xbb\xbfOur known leaks\r' '# A comment\r' '\r' '  Leak: fill_cache \r' race:other leak:no_such_function leak:fill_
	same "$(<left)" "make_node=20 parse_name=300"
	same "$(rows allocations peak <<<"$output" | xargs -n 1 | sort | xargs)" "fill_cache=1000 make_node=20 parse_name=300"
	has "$stderr" "callblame: SUPPRESS hid 1000 B of leaked"
	has "$stderr" "; no leak matched leak:no_such_function"
	lacks "$stderr" leak:fill_

	"$CALLBLAME" run --suppress rules --keep kept --budget budget --update -- ./program 0
	same "$("$CALLBLAME" --format json kept | total allocations leaked)" 1320
	run -0 "$CALLBLAME" check --budget budget kept
	: >rules
	run -1 "$CALLBLAME" check --budget budget kept
}

@test "a bad file of suppressions is refused, with its place and the mend" {
	printf 'leak:a\nfill_cache\n' >rules
	run -2 "$CALLBLAME" run --suppress rules -- true
	has "$output" "rules:2: 'fill_cache' is no rule; write leak:fill_cache"
	printf '{\n name\n Memcheck:Leak\n}\n' >rules
	run -2 "$CALLBLAME" run --suppress rules -- true
	has "$output" "rules:1: this is valgrind's format"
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
