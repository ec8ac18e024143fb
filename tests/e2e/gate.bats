#!/usr/bin/env bats
# run --budget: it passes what is no regression, and no regression wherever that hides.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	for compiler in gcc clang; do
		for level in 0 3; do
			COMPILER=$compiler compile "$compiler$level" gate.c -g "-O$level"
		done
	done
	compile renamed gate.c -g -O3 -Dparse=read_item -Dhold=keep_item
	compile static gate.c -static
}

# gate BUILD [OPTION...] [-- ARG...]
gate() {
	local program=$BATS_FILE_TMPDIR/$1 options=() word
	for word in "${@:2}"; do
		[[ $word == -- ]] && break
		options+=("$word")
	done
	"$CALLBLAME" run --budget budget "${options[@]}" -- "$program" "${@:${#options[@]}+3}"
}

@test "another compiler, -O level or name passes, with leaks and the peak limited too" {
	run -0 gate gcc0 --update --limit calls,bytes,peak,leaked
	has "$(xargs <budget)" "calls bytes peak leaked caller"
	has "$(xargs <budget)" "10 240 - 0 parse"
	for build in gcc0 gcc3 clang0 clang3 renamed; do
		run -0 --separate-stderr gate $build
		same "$output" gate
	done
	has "$stderr" "read_item takes the place of parse"
	REGRESSION=calls run -1 --separate-stderr gate renamed --format json
	same "$(rows allocations over <<<"$output")" "TOTAL=1 TOTAL=100 keep_item=11"
}

@test "a budget that was made on a terminal holds in a pipe" {
	python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \
		"$CALLBLAME" run --budget budget --update -- "$BATS_FILE_TMPDIR/gcc0" </dev/null
	run -0 gate gcc0
}

@test "a failure names the line of the source, and for a total that of the budget" {
	gate gcc3 --update
	REGRESSION=calls run -1 --separate-stderr gate gcc3
	same "$(grep error: <<<"$stderr")" "budget:7: error: [total] is over the budget for allocations: $(
		awk 'NR == 7 { printf "calls %d > %d, bytes %d > %d", $1 + 1, $1, $2 + 100, $2 }' budget)
$PROGRAMS/gate.c:$(grep -n 'line to edit' "$PROGRAMS/gate.c" | cut -d: -f1): error: hold is over the budget for allocations: calls 11 > 10, bytes 1100 > 1000"
}

@test "a leak is over by default, and a higher peak if that is limited" {
	gate gcc0 --update
	REGRESSION=leak run -1 --separate-stderr gate gcc0 --format json
	same "$(rows allocations value <<<"$output")" "TOTAL=leaked TOTAL=lost clear=leaked clear=lost"
	REGRESSION=peak run -0 gate gcc0
	gate gcc0 --update --limit peak
	REGRESSION=peak run -1 --separate-stderr gate gcc0 --format json
	same "$(rows allocations over <<<"$output")" "TOTAL=100"
	REGRESSION=peak run -0 gate gcc0 --slack peak=100
}

@test "no place hides a regression" {
	local child=$BATS_FILE_TMPDIR/clang3
	gcc -x c -shared -fPIC -o plugin.so - <<<$'#include <stdlib.h>\nvoid *make(void) { return malloc(1); }'
	gate gcc3 --update -- "$child"
	run -0 gate gcc3 -- "$child"
	for place in strdup pointer failure constructor destructor handler thread fork daemon child library; do
		REGRESSION=$place run -1 gate gcc3 -- "$child"
	done
	gate gcc0 --update --watch 'allocations, pool_take@arg1'
	REGRESSION=mmap run -1 gate gcc0
	has "$output" "main is over the budget for pool_take: calls 2 > 1, bytes 8192 > 4096"
}

@test "what cannot be seen whole gets no verdict, and sets no budget" {
	gate gcc0 --update
	cp budget before
	for update in '' --update; do
		run -2 gate gcc0 $update -- "$BATS_FILE_TMPDIR/static"
		has "$output" incomplete
		run -2 gate static $update
		REGRESSION=killed run -137 gate gcc0 $update
		REGRESSION=status run -1 gate gcc0 $update
		has "$output" incomplete
	done
	cmp budget before
}

@test "nor does a regression in a child that cannot be recorded" {
	needs_root "another user"
	musl-gcc -D_GNU_SOURCE -DRTLD_DEEPBIND=0 -o musl "$PROGRAMS/gate.c"
	install -o 65534 -m 4755 "$BATS_FILE_TMPDIR/gcc0" set_user
	gate gcc0 --update
	for child in ./musl ./set_user "$(command -v setpriv) --reuid=65534 --clear-groups /usr/bin/env true"; do
		# shellcheck disable=SC2086 # a list of words
		REGRESSION=child run -2 gate gcc0 -- $child
		has "$output" incomplete
	done
}

@test "nor one in a watched function that is stripped, folded or too short to patch" {
	build() {
		# shellcheck disable=SC2016 # the assembler's
		gcc -O2 -ffunction-sections -o program "$@" -xc - <<<'
			__attribute__((noipa)) int other(int x) { return x * 1001 + 7; }
			#ifdef SHORT
			int one(int x);
			asm(".text; .type before, @function; before: mov $1, %eax; ret; .size before, 6;"
			    ".type one, @function; one: ret; .size one, 1;"
			    ".type after, @function; after: mov $1, %eax; ret; .size after, 6");
			#else
			__attribute__((noipa)) int one(int x) { return x * 1001 + 7; }
			#endif
			int main(int count, char **words) { while (count--) one(other(count)); }'
	}
	build
	"$CALLBLAME" run --budget budget --update --watch one -- ./program
	run -1 "$CALLBLAME" run --budget budget -- ./program more
	for flags in -s '-fuse-ld=gold -Wl,--icf=all' -DSHORT; do
		# shellcheck disable=SC2086 # a list of words
		build $flags
		run -2 "$CALLBLAME" run --budget budget -- ./program more
		has "$output" "warning: "
	done
}

# hidden [FLAG...]: builds ./program, whose focus allocates once, and once more for each argument.
hidden() {
	cat >hidden.c <<-'END'
		#include <stdlib.h>
		#define APART __attribute__((noinline, noclone))
		static void *volatile block;
		void cut(void (*)(void));
		APART void work(void) { free(block = malloc(8)); block = 0; }
		APART void other(void) { free(block = malloc(9)); block = 0; }
		static APART void node(void) { block = malloc(16); }
		static APART void edge(void) { block = malloc(16); }
		static inline __attribute__((always_inline)) void step(void) { block = malloc(24); }
		static void (*volatile step_apart)(void) = step;
		APART void focus(int more) { work(); while (more--) IN_FOCUS; block = 0; }
		int main(int count, char **words) { focus(count - 1); ELSEWHERE; return 0; }
	END
	# With no unwind tables and no frame pointer, a stack ends here.
	# shellcheck disable=SC2016 # the assembler's
	gcc -O2 -c -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-optimize-sibling-calls -fomit-frame-pointer -o cut.o -xc - <<<'
		void cut(void (*call)(void)) {
		#ifdef __aarch64__
			asm volatile("mov x29, #1" ::: "x29");
		#else
			asm volatile("mov $1, %%ebp" ::: "rbp");
		#endif
			call();
		}'
	gcc -O2 -g -fno-optimize-sibling-calls -o program "$@" hidden.c cut.o
}

@test "a stack that was cut cannot hide a call from FOCUS or EXCLUDE" {
	hidden -DIN_FOCUS='cut(work)' -DELSEWHERE=
	"$CALLBLAME" run --budget budget --update --focus focus -- ./program
	run -2 "$CALLBLAME" run --budget budget -- ./program more
	has "$output" "a stack has lost the callers of cut, and the focus may be among them"
	sed -i 's/^callblame budget 3/callblame budget 2/' budget
	run -2 "$CALLBLAME" run --budget budget -- ./program more
	hidden -DIN_FOCUS='work()' -DELSEWHERE='cut(other)'
	run -0 "$CALLBLAME" run --budget budget -- ./program
	sed -i 's/^callblame budget 2/callblame budget 3/' budget
	run -2 "$CALLBLAME" run --budget budget -- ./program
	run -1 "$CALLBLAME" run --budget budget -- ./program more
	run -0 "$CALLBLAME" run --budget budget --update --exclude cut -- ./program
	rm budget
	hidden -DIN_FOCUS='cut(work)' -DELSEWHERE='other()'
	"$CALLBLAME" run --budget budget --update --exclude focus -- ./program
	run -2 "$CALLBLAME" run --budget budget -- ./program more
	has "$output" "which EXCLUDE may have matched"
}

@test "nor can folded functions" {
	hidden -DIN_FOCUS='node()' -DELSEWHERE='edge(), node()' -fno-ipa-icf
	"$CALLBLAME" run --budget rows --update -- ./program
	"$CALLBLAME" run --budget excluding --update --exclude edge -- ./program
	run -1 "$CALLBLAME" run --budget excluding -- ./program more
	hidden -DIN_FOCUS='node()' -DELSEWHERE='edge(), node()'
	"$CALLBLAME" run --keep kept -- ./program more
	run -2 "$CALLBLAME" check --budget excluding kept
	has "$output" "edge and node are one function"
	run -2 "$CALLBLAME" check --forbid node kept
	run -2 "$CALLBLAME" run --budget rows -- ./program
	has "$output" "it may have the calls of a caller that has vanished"
	run -1 "$CALLBLAME" check --budget rows kept
	rm program
	run -2 "$CALLBLAME" check --budget excluding kept
}

@test "a folded function fails no check for the calls of its twin" {
	local name
	hidden -DIN_FOCUS='edge()' -DELSEWHERE='node(), edge()' -fno-ipa-icf
	for name in node edge; do
		"$CALLBLAME" run --budget "in_$name" --update --focus $name -- ./program more
		"$CALLBLAME" run --budget "not_$name" --update --exclude $name -- ./program more
	done
	"$CALLBLAME" run --budget both --update --focus 'node, edge' -- ./program
	hidden -DIN_FOCUS='edge()' -DELSEWHERE='node(), edge()'
	"$CALLBLAME" run --keep kept -- ./program more
	for name in node edge; do
		run -2 "$CALLBLAME" check --budget "in_$name" kept
		run -2 "$CALLBLAME" check --budget "not_$name" kept
		run -2 "$CALLBLAME" check --forbid $name kept
	done
	run -1 "$CALLBLAME" check --forbid '/^(node|edge)$/' kept
	run -1 "$CALLBLAME" check --forbid 'node, edge' kept
	run -1 "$CALLBLAME" check --forbid '/^(node|focus)$/' --exclude work kept
	run -1 "$CALLBLAME" check --budget both kept
}

@test "split debug information that is missing hides no call, in a saved profile either" {
	hidden -DIN_FOCUS='step()' -DELSEWHERE='step_apart()' -gsplit-dwarf
	"$CALLBLAME" run --budget budget --update --focus step -- ./program
	run -1 "$CALLBLAME" run --budget budget -- ./program more
	rm ./*.dwo
	run -2 "$CALLBLAME" run --keep kept --budget budget -- ./program more
	has "$output" "the focus may be inlined in"
	run -2 "$CALLBLAME" check --budget budget kept
	has "$output" "the focus may be inlined in"
	run -0 "$CALLBLAME" run --inline=no --budget budget -- ./program more
	# An earlier format keeps its verdict, but not in silence.
	sed -i 's/^callblame budget 3/callblame budget 2/' budget
	run -0 "$CALLBLAME" run --budget budget -- ./program more
	has "$output" "lacks inlined frames"
}

@test "a process that was not scanned leaves no verdict on lost alone" {
	gcc -o killed -xc - <<<'#include <signal.h>
		#include <stdlib.h>
		#include <sys/wait.h>
		#include <unistd.h>
		void *kept;
		int main(int count, char **words) {
			kept = malloc(1000);
			if (count > 1 && !fork() && malloc(10))
				raise(SIGKILL);
			wait(NULL);
		}'
	"$CALLBLAME" run --budget budget --update --limit lost -- ./killed
	run -2 "$CALLBLAME" run --keep kept --budget budget -- ./killed child
	run -2 "$CALLBLAME" check --budget budget kept
	has "$output" "limits lost, but lost leaves out killed"
}

@test "calls that were inlined give no verdict, until they are counted or waived" {
	echo 'char *volatile top;
		void *pool_take(int size) { return top += size; }
		void parse(int count) { while (count--) pool_take(16); }' >pool.c
	echo 'void *pool_take(int), parse(int);
		int main(int count, char **words) { pool_take(8); parse(count); }' >main.c
	gcc -g -O0 -o program pool.c main.c
	"$CALLBLAME" run --budget budget --update --watch pool_take -- ./program
	gcc -g -O2 -o program pool.c main.c
	run -2 "$CALLBLAME" run --budget budget -- ./program more
	has "$output" "warning: some calls to pool_take were inlined"
	run -0 "$CALLBLAME" run --budget budget --no-inline -- ./program more
	gcc -g -O2 -finstrument-functions -o program pool.c main.c
	run -0 "$CALLBLAME" run --budget budget -- ./program
	run -1 "$CALLBLAME" run --budget budget -- ./program more
}

@test "so does a program's own new, unless it hands its calls on" {
	echo '#include <cstdlib>
		#include <string>
		static char pool[4096], *top = pool;
		void *operator new(size_t size) { return TAKE; }
		void operator delete(void *) noexcept {}
		int *volatile number;
		int main() { number = new int; return std::string(100, 0)[0]; }' >new.cc
	g++ -g -O2 -DTAKE='(top += size) - size' -o program new.cc
	run -2 "$CALLBLAME" run --budget budget --update -- ./program
	has "$output" "warning: some calls to operator new were inlined"
	sed 's/return std::string.*;//' new.cc | g++ -g -O2 -DTAKE='(top += size) - size' -o program -xc++ -
	run -0 "$CALLBLAME" run --watch 'operator new' -- ./program
	has "$output" "nothing matched operator new, because it was inlined"
	sed 's/(void \*) noexcept {}/(void *block) noexcept { free(block); }/' new.cc |
		g++ -g -O2 -DTAKE='malloc(size)' -o program -xc++ -
	run -0 "$CALLBLAME" run --budget budget --update -- ./program
}

@test "global objects pass a change of compiler" {
	echo '#include <vector>
		std::vector<int> one(10), two(20), three(30);
		int main() {}' >globals.cc
	g++ -g -O2 -o program globals.cc
	"$CALLBLAME" run --budget budget --update -- ./program
	clang++ -g -O2 -o program globals.cc
	run -0 "$CALLBLAME" run --budget budget -- ./program
}

@test "no allocations are within any budget, and can be one" {
	gcc -fno-builtin -o program -xc - <<<'#include <stdlib.h>
		int main(int count, char **words) { while (--count) free(malloc(1)); }'
	"$CALLBLAME" run --budget budget --update -- ./program once
	run -0 "$CALLBLAME" run --budget budget -- ./program
	run -0 "$CALLBLAME" run --budget budget --update -- ./program
	has "$(xargs <budget)" "calls bytes leaked lost caller 0 0 0 0 [total]"
	run -1 "$CALLBLAME" run --budget budget -- ./program once
}

@test "a bad budget or option is refused before the program runs" {
	run -2 gate gcc0
	has "$output" "no budget yet"
	run -2 gate gcc0 --update --keep budget
	has "$output" "both the file to keep and the budget"
	run -2 gate gcc0 --update --limit peek
	has "$output" "--limit: 'peek' is not a value"
	run -2 "$CALLBLAME" run --update -- "$BATS_FILE_TMPDIR/gcc0"
	has "$output" "belongs to"
	lacks "$output" gate
}

@test "a format 1 budget has no inlined frames, and check says when libc alone puts it over" {
	printf '%s\n' 'callblame budget 1' 'watch = allocations' '[allocations]' 'calls bytes caller' \
		'21 1640 [total]' '21 1640 main' >budget
	run -1 gate clang3
	has "$output" "they alone put it over, so it needs one --update"
	lacks "$output" parse
	REGRESSION=calls run -1 gate clang3
	has "$output" "it is over even without them"
	gate clang3 --update
	has "$(xargs <budget)" "10 240 parse"
	REGRESSION=strdup run -1 gate clang3
	lacks "$output" "format 1"
}
