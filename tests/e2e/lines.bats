#!/usr/bin/env bats
# Lines and inlined frames, on every route.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load lines
load uftrace

setup_file() {
	export OPTIMISED=$BATS_FILE_TMPDIR/optimised PLAIN=$BATS_FILE_TMPDIR/plain EXPECTED
	compile "$OPTIMISED" inlining.cc -O2 -g -fno-omit-frame-pointer
	compile "$PLAIN" inlining.cc -O0 -g
	EXPECTED=$(expected_places)
}

@test "C++ has the same rows and lines at -O2 as at -O0, from gcc and clang" {
	has "$EXPECTED" "two_lines=18@inlining.cc:"
	same "$(placed -- "$PLAIN")" "$EXPECTED"
	same "$(placed -- "$OPTIMISED")" "$EXPECTED"
	COMPILER=clang++ compile program inlining.cc -O2 -g
	same "$(placed -- ./program)" "$EXPECTED"
	compile program inlining.cc -O2 -g -flto -no-pie -fno-plt
	same "$(placed -- ./program)" "$EXPECTED"
}

@test "the whole stacks are the same too" {
	has "$(nm "$OPTIMISED")" .part.
	agree "$(placed --depth 9 --granularity line -- "$OPTIMISED")" \
		"$(placed --depth 9 --granularity line -- "$PLAIN")"
}

@test "so it is in C, where static functions of one name are two rows" {
	local flags format expected
	format=$(line_of inlining.c 'asprintf(&')
	expected="helper (inlining.c)=100@inlining.c:$(line_of inlining.c 'sink = malloc')"
	expected+=" helper (second.c)=7@second.c:108"
	for flags in "gcc -O0" "gcc -O2" "clang -O2"; do
		COMPILER=${flags% *} two_units program "${flags#* }" -g -D_FORTIFY_SOURCE=2
		[[ $(placed -- ./program) =~ ^"$expected format="[0-9]"@inlining.c:$format"$ ]] ||
			same "$flags: $(placed -- ./program)" "$expected format=N@inlining.c:$format"
	done
}

@test "and in Rust" {
	local level expected
	expected="inlining::tokenize=400@inlining.rs:$(line_of inlining.rs .split)"
	expected+=" inlining::count=300@inlining.rs:$(line_of inlining.rs Box::new)"
	expected+=" inlining::generate=101@inlining.rs:$(line_of inlining.rs String::from)"
	for level in 0 3; do
		rustc -g -C opt-level=$level -o program "$PROGRAMS/inlining.rs"
		same "$(placed --focus inlining::main -- ./program)" "$expected"
	done
}

@test "the symbol table alone tells static functions apart" {
	mkdir a b
	printf '#include <stdlib.h>\nstatic void *helper(void) { return malloc(1); }\n' | tee a/one.c >b/two.c
	echo 'void *one(void) { return helper(); }' >>a/one.c
	echo 'void *one(void); int main(void) { return !(one() && helper() && helper()); }' >>b/two.c
	gcc -o program a/one.c b/two.c
	run -0 "$CALLBLAME" run --format json -- ./program
	same "$(rows allocations <<<"$output")" "helper (two.c)=2 helper (one.c)=1"

	mv a/one.c a/util.c
	mv b/two.c b/util.c
	gcc -g -o program a/util.c b/util.c
	run -0 "$CALLBLAME" run --format json -- ./program
	same "$(rows allocations <<<"$output")" "helper (b/util.c)=2 helper (a/util.c)=1"
}

@test "so do line tables alone, even where the functions are inlined" {
	local level name
	for name in one two; do
		printf '#include <stdlib.h>\nstatic void *helper(void) { return malloc(1); }\n' >$name.c
	done
	echo 'void *one(void) { return helper(); }' >>one.c
	echo 'void *one(void), *volatile kept; int main(void) { kept = one(); kept = helper(); kept = helper(); }' >>two.c
	for level in -O0 -O2; do
		clang $level -gline-tables-only -fno-optimize-sibling-calls -o program one.c two.c
		run -0 "$CALLBLAME" run --format json -- ./program
		same "$(rows allocations <<<"$output")" "helper (two.c)=2 helper (one.c)=1"
	done
}

@test "a diff shows calls that move from one static function to its namesake" {
	printf '#include <stdlib.h>\nstatic void *helper(void) { return malloc(1); }\n' | tee one.c >two.c
	echo 'void *one(void) { return helper(); }' >>one.c
	echo 'void *one(void); int main(int argc, char **argv) { return !(argc > 1 ? helper() : one()); }' >>two.c
	gcc -g -o program one.c two.c
	"$CALLBLAME" run --keep old.pb.gz -- ./program
	"$CALLBLAME" run --keep new.pb.gz -- ./program other
	run -0 --separate-stderr "$CALLBLAME" diff --format json old.pb.gz new.pb.gz
	same "$(rows allocations delta <<<"$output")" "helper (one.c)=-1 helper (two.c)=1"
}

@test "a static function keeps its row in a diff and a budget when its namesake is no longer called" {
	two_units program -O2 -g
	"$CALLBLAME" run --keep old.pb.gz -- ./program
	"$CALLBLAME" run --keep new.pb.gz -- ./program alone
	run -0 --separate-stderr "$CALLBLAME" diff --format json old.pb.gz new.pb.gz
	# Its blocks overwrote the pointer to that of `format`, which is now no longer lost.
	same "$(rows allocations delta <<<"$output")" "helper (second.c)=-7 format=0"
	"$CALLBLAME" check --update --budget budget old.pb.gz
	has "$(<budget)" "helper (second.c)"
	"$CALLBLAME" check --budget budget new.pb.gz
}

@test "GRANULARITY=line gives each line a row and a node, and INLINE=no gives each symbol one" {
	local light heavy
	light=$(line_of inlining.cc '// 6 ') heavy=$(line_of inlining.cc '// 12 ')
	"$CALLBLAME" run --keep kept.pb.gz -- "$OPTIMISED"
	same "$(reread --focus two_lines --granularity line kept.pb.gz)" \
		"two_lines:$heavy=12@inlining.cc:$heavy two_lines:$light=6@inlining.cc:$light"
	run -0 --separate-stderr "$CALLBLAME" folded --watch allocations --granularity line kept.pb.gz
	has "$output" ";two_lines:${heavy}_[i];malloc 12"
	same "$(reread --no-inline kept.pb.gz | sed 's/@[^ ]*//g')" "main=41 rarely=8 by_tail_call=7"
	agree "$(placed --no-inline -- "$OPTIMISED")" "$(reread --no-inline kept.pb.gz)"
}

@test "a saved profile has its lines with no program, and pprof lists them" {
	cp "$OPTIMISED" program
	"$CALLBLAME" run --keep kept.pb.gz -- ./program
	rm program
	same "$(reread kept.pb.gz)" "$EXPECTED"
	run -0 go tool pprof -sample_index=calls -list two_lines kept.pb.gz
	[[ $output =~ \ 12\ +$(line_of inlining.cc '// 12 '):[[:space:]]+'sink = malloc(12)' ]] ||
		same "$output" "12 calls at that line"
}

@test "perf's probes give the same rows, in the command and in the dlfilter" {
	needs_root "probes"
	export HOME=$PWD
	same "$(placed --perf -- "$OPTIMISED")" "$EXPECTED"
	same "$(placed --perf --call-graph fp -- "$OPTIMISED" | sed 's/ shop::label[^ ]*//')" \
		"${EXPECTED/ shop::label=4@inlining.cc:$(line_of inlining.cc '// 4 ')/}"
	sh -c "$("$CALLBLAME" run --perf --call-graph fp --dry-run -- "$OPTIMISED")"
	agree "$(perf script --dlfilter "$PLUGIN" --dlarg watch=allocations --dlarg top=0 \
		--dlarg format=json | places)" "$(reread perf.data)"
}

@test "uftrace's rows have the place of the definition, in the reader and in the plugin" {
	local flags
	for flags in -pie -no-pie; do
		two_units program -O0 -g -pg $flags
		record ./program
		both --watch allocations
		same "$(places <<<"$output")" \
			"helper (inlining.c)=100@inlining.c:$(line_of inlining.c 'void helper') helper (second.c)=7@second.c:105"
	done
}

@test "SOURCE shows the code around each row's line, or says why not" {
	printf '#include <stdlib.h>\r\nint main(void) {\r\n\treturn !malloc(1); /* \033 */\r\n}' >own.c
	gcc -g -o program own.c
	run -0 "$CALLBLAME" run --watch allocations --source 3 --keep kept.pb.gz -- ./program
	has "$output" "own.c:3
              2  int main(void) {
        >     3      return !malloc(1); /* \\x1b */
              4  }
"
	echo >own.c
	run -0 "$CALLBLAME" --source 99 kept.pb.gz
	has "$output" "($PWD/own.c has no line 3)"
	rm own.c
	run -0 "$CALLBLAME" --source 1 kept.pb.gz
	has "$output" "$PWD/own.c: No such file"
}

@test "a watch that was inlined says so" {
	run -0 --separate-stderr "$CALLBLAME" run --watch shop::Cart::add -- "$OPTIMISED"
	has "$stderr" "nothing matched shop::Cart::add, because it was inlined"
	run -0 --separate-stderr "$CALLBLAME" run --watch 'allocations,rarely,*::fill,absent' -- "$OPTIMISED"
	has "$stderr" "some calls to rarely were inlined, and are not counted"
	has "$stderr" "nothing matched *::fill, because it was inlined"
	same "$(grep absent <<<"$stderr")" "callblame: nothing matched absent"
}

@test "an inlined watch is found wherever the compiler keeps its name" {
	echo 'volatile int y; int NAME(int x) { return y = x * x; } int other(int x) { return NAME(x) + 1; }' >far.c
	echo 'int NAME(int), other(int); int main(int n, char **v) { return NAME(n) + other(n) < 0; }' >near.c
	local build name
	for build in gcc 'gcc -gdwarf-4 -gz' 'gcc -gsplit-dwarf' 'gcc -flto' clang 'clang -gdwarf-4'; do
		for name in sq square; do
			$build -O2 -g -DNAME="$name" -o program near.c far.c
			run -0 --separate-stderr "$CALLBLAME" run --watch "$name" -- ./program
			has "$stderr" inlined
		done
	done
}

@test "an instrumented function that is inlined is counted, and shown once" {
	compile program inlining.cc -O2 -g -finstrument-functions
	run -0 --separate-stderr "$CALLBLAME" run --watch two_lines --depth 2 --format json -- ./program
	same "$(rows two_lines <<<"$output")" "repeat <- main=6"
	same "$stderr" ""
}

@test "a watched function has the blocks that are allocated at its lines" {
	run -0 --separate-stderr "$CALLBLAME" run --watch two_lines,allocations --value leaked \
		--format json -- "$PLAIN"
	same "$(rows two_lines leaked <<<"$output") $(rows two_lines <<<"$output")" "repeat=180 repeat=6"
}

@test "lines that an input brings reach the rows" {
	printf '\tat shop.Cart.add(Cart.java:7)\n\tat shop.Main.main(Main.java:3)\n' >java.txt
	run -0 --separate-stderr "$CALLBLAME" --watch shop.Cart.add --format json java.txt
	same "$(jq -r '.tables[0].rows[] | "\(.name) \(.file):\(.line)"' <<<"$output")" \
		"shop.Main.main Main.java:3"
}

# A file with compressed sections is read on one core.
@test "a large file gives the same lines on two cores as on one" {
	compile unit.o large_unit.cc -O2 -g -fno-gnu-unique -c
	ld -r --force-group-allocation -o whole.o unit.o
	objcopy --keep-global-symbol=none whole.o
	local objects=() file
	for _ in {1..40}; do objects+=(whole.o); done
	g++ -o two -xc - -xnone "${objects[@]}" <<<'int main(void) { return 0; }'
	mkdir packed
	objcopy --compress-debug-sections two packed/two
	for file in two packed/two; do
		"$CALLBLAME" run --report folded --granularity line -- "./$file" | sort >"$file.txt"
	done
	has "$(<two.txt)" "::split:17_[i];"
	same "$(<two.txt)" "$(<packed/two.txt)"
}
