#!/usr/bin/env bats
# Every allocator is counted through its own interface, or the report says what was not seen.
# shellcheck disable=SC2154 # `run` sets stderr
# shellcheck disable=SC2034 # `compile` reads COMPILER, and `record` ROUTE

load common
load run

# prefixed PREFIX INPUT OUTPUT: renames jemalloc's interface, as --with-jemalloc-prefix does.
prefixed() {
	local name renames=()
	for name in malloc calloc realloc free aligned_alloc memalign posix_memalign valloc mallctl {m,r,x,d,sd,n,s}allocx; do
		renames+=(--redefine-sym "$name=$1$name")
	done
	objcopy "${renames[@]}" "$2" "$3"
}

# with_jemalloc PREFIX: builds interfaces.c as ./program, with jemalloc inside it.
with_jemalloc() {
	compile user.o interfaces.c -O2 -c -DJEMALLOC
	ld -r -S -o whole.o user.o "$(gcc -print-file-name=libjemalloc_pic.a)"
	prefixed "$1" whole.o renamed.o
	gcc -pthread -o program renamed.o -lm
}

# rust FLAG...: builds global_allocator.rs as ./program.
rust() {
	rustc --edition 2018 -o program "$@" "$PROGRAMS/global_allocator.rs"
}

# counts_interface LABEL: ./program's tables are those that it prints.
counts_interface() {
	record 0 --focus 'by_*' -- ./program
	same "$1: $(table) $(table bytes) $(table leaked)" "$1:$(./program)"
	lacks "$stderr" warning
}

# is_unseen WARNING [ARGUMENT...]: ./program has no values of blocks and gets no verdict, even kept.
is_unseen() {
	local of_blocks='[.tables[] | select(.title != "mappings") | .. | objects | .peak, .resident, .leaked, .temporary | numbers]'
	rm -f kept
	record 0 --keep kept -- ./program "${@:2}"
	has "$stderr" "warning: $1"
	same "$(jq -c "$of_blocks" <<<"$output")" "[]"
	run -0 --separate-stderr "$CALLBLAME" --format json kept
	same "$(jq -c "$of_blocks" <<<"$output")" "[]"
	# A process that makes no hooked call has no account either.
	if [[ $stderr == *"no allocation was recorded"* ]]; then
		run -2 "$CALLBLAME" timeline kept
		has "$output" "no timeline: it was left blank, since some blocks were allocated or freed out of sight"
	else
		run -0 --separate-stderr "$CALLBLAME" timeline --format json kept
		same "$(jq -c '[.tables[] | .title, (.rows | map(.allocations) | max)]' <<<"$output")" '["memory",0]'
	fi
	run -2 "$CALLBLAME" check --budget budget --update kept
	has "$output" "$1"
}

@test "the interfaces of jemalloc, mimalloc and tcmalloc are counted, with their frees" {
	local flags
	for flags in "-DJEMALLOC -ljemalloc" "-DMIMALLOC -lmimalloc" "-DTCMALLOC -ltcmalloc_minimal" \
		"-DTCMALLOC -l:libtcmalloc_minimal.a -lstdc++ -lm"; do
		# shellcheck disable=SC2086 # a list of words
		compile program interfaces.c -O2 $flags
		counts_interface "$flags"
	done
}

@test "jemalloc is counted under any prefix" {
	local prefix
	for prefix in "" je_ _rjem_ Acme; do
		with_jemalloc "$prefix"
		counts_interface "$prefix"
	done
	record 0 --keep kept --focus 'by_*' -- ./program
	run -0 --separate-stderr "$CALLBLAME" --format json --top 0 --focus 'by_*' kept
	same " $(table) $(table bytes) $(table leaked)" "$(./program)"
}

@test "probes count each call to an interface once, with its bytes" {
	needs_root "placing probes"
	local ROUTE=--perf flags
	for flags in "-DJEMALLOC -ljemalloc" "-DMIMALLOC -lmimalloc" "-DTCMALLOC -ltcmalloc_minimal" Acme; do
		# shellcheck disable=SC2086 # a list of words
		if [[ $flags == -* ]]; then compile program interfaces.c -O2 $flags; else with_jemalloc $flags; fi
		# A probe cannot read a string's size, nor tell which calls to realpath allocate.
		record 0 --focus 'by_*' --exclude by_realpath -- ./program
		same "$flags: $(table) $(table bytes | sed 's/ by_str.*//')" \
			"$flags:$(./program | sed -E 's/ by_realpath=[0-9]+//g; s/^(( by_[a-z_]+)=.*)\2=.*/\1/; s/ by_strdup=12.*//')"
	done
}

@test "uftrace's calls to an interface are allocations" {
	compile program interfaces.c -O2 -pg -DMIMALLOC -lmimalloc
	"${UFTRACE:-uftrace}" record -A 'mi_heap_calloc@arg2,arg3' -A 'mi_malloc_aligned@arg1' ./program >/dev/null
	run -0 --separate-stderr "$CALLBLAME" --format json --focus 'by_aligned, by_heap_calloc' uftrace.data
	same "$(table) $(table bytes)" "by_aligned=2 by_heap_calloc=2 by_aligned=22 by_heap_calloc=78"
}

@test "a wrapper of an interface is known by its code, and text names the interface too" {
	gcc -O2 -g -o program -xc - -lmimalloc <<<'#include <mimalloc.h>
		#include <stdlib.h>
		void *volatile kept;
		#define APART __attribute__((noipa))
		APART void *grab(size_t size) { return mi_heap_malloc(mi_heap_get_default(), size) ?: (abort(), NULL); }
		APART void small(void) { kept = grab(10); }
		APART void large(void) { kept = grab(2000); }
		int main(void) { small(), large(); }'
	record 0 --skip runtime,wrappers -- ./program
	same "$(table bytes)" "large=2000 small=10"
	printf '%s\n' 'main;f;je_mallocx;imalloc 5' 'main;g;tc_new 3' >stacks.folded
	run -0 --separate-stderr "$CALLBLAME" --format json stacks.folded
	same "$(table samples)" "f=5 g=3"
}

@test "a program's namesakes of an allocator's functions are its own" {
	gcc -g -o program -xc - <<<'#include <stdlib.h>
		void *tc_malloc(void *context, size_t size) { return malloc(size); }
		void mi_free(void *context) {}
		void *my_mallocx(int kind, size_t size) { return malloc(size); }
		int main(void) { mi_free(tc_malloc(NULL, 5)); return !my_mallocx(0, 7); }'
	record 0 -- ./program
	same "$(table) $(table bytes) $(table leaked)$stderr" "my_mallocx=1 tc_malloc=1 my_mallocx=7 tc_malloc=5 my_mallocx=7 tc_malloc=5"
}

@test "a call that frees many blocks gives no false leaks" {
	compile program interfaces.c -O2 -DMIMALLOC -lmimalloc
	is_unseen "mi_heap_destroy was called" many
	with_jemalloc Acme
	is_unseen "Acmemallctl was called" many
}

@test "a stripped program with an allocator inside is a warning" {
	with_jemalloc je_
	strip program
	is_unseen "program is stripped, so the calls to its copy of jemalloc are not counted"
	rust --cfg pool -O -Cstrip=symbols
	is_unseen "program is stripped, so the calls to its copy of the #[global_allocator]"
	rust --cfg system -O -Clto -Cstrip=symbols
	record 0 -- ./program
	lacks "$stderr" warning
}

@test "a copy of mimalloc that is out of sight is a warning only if it has mapped its memory" {
	echo '#include <stdlib.h>
		#include <sys/mman.h>
		const char *volatile text = "mimalloc: warning: ";
		void *volatile last;
		static char *top;
		__attribute__((noinline)) void *_mi_malloc_generic(size_t size) {
			top = mmap(NULL, 4 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
			madvise(top, size, MADV_NORMAL);
			return top += size;
		}
		int main(int count, char **words) {
			last = malloc(24);
			if (count > 1) last = top ? top += 16 : _mi_malloc_generic(16);
		}' | gcc -O2 -xc -o program -
	local warning
	for warning in "some calls to malloc were inlined in program" "program is stripped"; do
		is_unseen "$warning" used
		record 0 -- ./program
		same "$(jq '.tables[0].totals.leaked' <<<"$output") $stderr" "24 "
		strip program
	done
}

@test "an allocator's own strdup and realpath count as libc's do" {
	echo '#include <string.h>
		static char pool[1 << 20], *top = pool;
		static void *take(size_t size) { return (top += (size + 15) & -16) - ((size + 15) & -16); }
		void *malloc(size_t size) { return take(size); }
		void free(void *block) { *top = !block; }
		char *strdup(const char *text) { return strcpy(take(strlen(text) + 1), text); }
		char *strndup(const char *text, size_t most) { return strncpy(take(most + 1), text, most); }
		char *realpath(const char *path, char *buffer) { return strcpy(buffer ? buffer : take(4096), path); }' >own.c
	gcc -fno-builtin -shared -fPIC -o libown.so own.c
	echo '#include <stdlib.h>
		#include <string.h>
		void by_strdup(void) { free(strdup("four")); }
		void by_strndup(void) { strndup("seven", 2); }
		void by_realpath(void) { char room[4096]; realpath(realpath("/", room), NULL); }
		int main(void) { by_strdup(), by_strndup(), by_realpath(); }' >user.c
	local flags
	for flags in "$PWD/libown.so" -fsanitize=address; do
		gcc -w -fno-builtin -o program user.c "$flags"
		ASAN_OPTIONS=detect_leaks=0 record 0 --focus 'by_*' -- ./program
		same "$flags: $(table calls malloc) $(table bytes) $(table leaked)" \
			"$flags: by_realpath=1 by_strdup=1 by_strndup=1 by_realpath=2 by_strdup=5 by_strndup=3 by_realpath=2 by_strndup=3"
	done
}

counts_rust() {
	rust "$@"
	record 0 --focus '*::by_*' -- ./program
	same "$*: $(echo "$(table) $(table bytes) $(table leaked)" | sed 's/global_allocator:://g')" \
		"$*: by_boxes=50 by_growth=2 by_rows=100 by_boxes=5000 by_growth=1010 by_rows=409600 by_growth=1000 by_rows=409600"
	lacks "$stderr" warning
}

@test "Rust is counted under a global allocator that calls no other, or is a warning" {
	counts_rust --cfg pool -g
	rustc --edition 2018 -O --crate-type rlib --crate-name heap "$PROGRAMS/global_allocator.rs"
	counts_rust --cfg apart -O -L.
	rust --cfg pool -O -Clto
	is_unseen "some calls to the #[global_allocator] were inlined in program"
	rust --cfg pool -O -Clto=thin
	is_unseen "some calls to the #[global_allocator] were inlined in program"
	# Whether rustc inlines it within its crate depends on the version.
	rust --cfg pool -O
	record 0 --focus '*::by_rows' -- ./program
	[[ $(table leaked) == global_allocator::by_rows=409600 ]] || is_unseen "some calls to the #[global_allocator]"
}

@test "so is one that only passes some of its calls on" {
	counts_rust --cfg overflow -g
	rust --cfg overflow -O -Clto
	is_unseen "some calls to the #[global_allocator] were inlined in program"
	rust --cfg overflow -O
	record 0 --focus '*::by_boxes' -- ./program
	[[ $(table) == global_allocator::by_boxes=50 ]] || is_unseen "some calls to the #[global_allocator]"
}

@test "Rust is counted over malloc or jemalloc, however it is optimised" {
	prefixed _rjem_ "$(gcc -print-file-name=libjemalloc_pic.a)" librjem.a
	counts_rust --cfg system -g
	counts_rust --cfg system -O
	counts_rust --cfg system --cfg limit -O
	counts_rust --cfg system -O -Clto=thin
	counts_rust --cfg jemalloc -O -L. -lstatic=rjem -lm
	counts_rust --cfg jemalloc -O -Clto -L. -lstatic=rjem -lm
}

@test "an inlined malloc or free is a warning, with or without debug information" {
	local debug apart='__attribute__((noinline))'
	for debug in -g -g0; do
		compile program inlinable.cc -O2 $debug "-DAPART=$apart" -DAPART_FREE=
		is_unseen "some calls to free were inlined in program, such as in by_pool"
		compile program inlinable.cc -O2 $debug "-DAPART_FREE=$apart"
		is_unseen "some calls to malloc were inlined in program"
		compile program inlinable.cc -O2 $debug "-DAPART=$apart"
		record 0 --focus by_pool -- ./program
		same "$(table) $(table leaked)" "by_pool=100 by_pool=320"
		lacks "$stderr" warning
	done
}

@test "so is an inlined cache in front of malloc, but not an inlined wrapper" {
	local COMPILER debug kind
	for COMPILER in g++ clang++; do
		for debug in -g -g0; do
			for kind in -DSTORAGE= -DSTORAGE=thread_local -DLOCKED; do
				compile program cached.cc -O2 -w $debug $kind
				is_unseen "some calls to operator new were inlined in program"
			done
			compile program cached.cc -O2 -w $debug -DWRAPPER
			record 0 --focus by_cache -- ./program
			same "$(table) $(table leaked)" "by_cache=100 "
			lacks "$stderr" warning
			compile program cached.cc -O0 $debug
			record 0 --focus by_cache -- ./program
			same "$(table) $(table bytes) $(table leaked)" "by_cache=100 by_cache=9600 "
			lacks "$stderr" warning
		done
	done
}

@test "a block with a header ends although only the free of the header is seen" {
	local ROUTE
	compile program cached.cc -O2 -g -w -DWRAPPER -DINLINED=noipa -DINLINED_DELETE=always_inline
	for ROUTE in "" --perf; do
		[[ $ROUTE != --perf ]] || needs_root probes
		record 0 --focus by_cache -- ./program
		same "$(table) $(table bytes) $(table temporary) $(table leaked)" "by_cache=100 by_cache=9600 by_cache=100 "
		lacks "$stderr" warning
	done
}

@test "a clone of operator new has the blocks that it gets from malloc, or is a warning" {
	echo 'static char pool[256], *next = pool;
		extern "C" void *malloc(unsigned long);
		void *operator new(unsigned long size) { return TAKE; }
		void *operator new[](unsigned long size) { return operator new(size); }
		void *volatile last;
		int main() { for (int i = 0; i < 10; i++) last = i % 2 ? new long : new long[1]; }' >clone.cc
	g++ -O0 -g '-DTAKE=malloc(size)' -o program clone.cc
	objcopy --redefine-sym _Znwm=_Znwm.constprop.0 program
	record 0 --focus main -- ./program
	same "$(table) $(table leaked)" "main=10 main=80"
	lacks "$stderr" warning
	g++ -O0 -g '-DTAKE=(next += size) - size' -o program clone.cc
	objcopy --redefine-sym _Znwm=_Znwm.constprop.0 program
	is_unseen "the optimiser changed the arguments of operator new"
}

@test "an inlined malloc is a warning under another name in the source, too" {
	gcc -O2 -g -fno-builtin -o program -xc - <<<'static char pool[1 << 16];
		static unsigned long used;
		static void *take(unsigned long size) { return pool + (used += size) - size; }
		void *malloc(unsigned long) __attribute__((alias("take")));
		void *volatile last;
		int main(void) { last = take(16); return 0; }'
	is_unseen "some calls to malloc were inlined in program, such as in main"
}

@test "so is an inlined free that touches no variable, if nothing calls it or its blocks come back" {
	local apart='__attribute__((noinline))'
	compile program inlinable.cc -O2 -DHEADERS -DOPAQUE "-DAPART=$apart" -DAPART_FREE=
	is_unseen "some calls to free were inlined in program"
	compile program inlinable.cc -O2 -DHEADERS -DOPAQUE -DAGAIN "-DAPART=$apart" -DAPART_FREE=
	is_unseen "the allocator in program handed out a block again"
	compile program inlinable.cc -O2 -DHEADERS -DOPAQUE -DAGAIN -DCALLOC "-DAPART=$apart" -DAPART_FREE=
	is_unseen "the allocator in program handed out a block again"
	compile program inlinable.cc -O2 -DHEADERS -DAGAIN "-DAPART=$apart"
	record 0 --focus by_pool -- ./program
	same "$(table) $(table leaked)" "by_pool=100 by_pool=320"
	lacks "$stderr" warning
}

@test "a copy of such a free or malloc is also known by the constants that it stores" {
	compile program inlinable.cc -O2 -DHEADERS -DONCE '-DAPART=__attribute__((noinline))' -DAPART_FREE=
	is_unseen "some calls to free were inlined in program, such as in by_pool"
	compile program inlinable.cc -O2 -DHEADERS -DOPAQUE '-DAPART=__attribute__((always_inline))' -w
	is_unseen "some calls to malloc were inlined in program, such as in by_pool"
}

@test "a free that would leave no trace gives no verdict on leaks, unless debug information clears it" {
	local flags=(-O2 -DHEADERS -DOPAQUE -DONCE '-DAPART=__attribute__((noinline))')
	compile program inlinable.cc "${flags[@]}" -DAPART_FREE=
	run -2 "$CALLBLAME" run --budget budget --update -- ./program
	has "$output" "whether free was inlined in program, so peak and leaked are upper bounds"
	run -0 "$CALLBLAME" run --inline=no --budget budget --update -- ./program
	compile program inlinable.cc "${flags[@]}" -DAPART_FREE= -g
	is_unseen "some calls to free were inlined in program, such as in by_pool"
	compile program inlinable.cc "${flags[@]}" -g
	record 0 --focus by_pool -- ./program
	same "$(table) $(table leaked)" "by_pool=100 by_pool=288"
	lacks "$stderr" warning
}

@test "nor is such a free doubted if it was seen to get every block" {
	gcc -O2 -fno-builtin -fno-reorder-functions -fno-toplevel-reorder -o program -xc - <<<'static char pool[64], *next = pool;
		__attribute__((noipa)) void *malloc(unsigned long size) { return (next += size) - size; }
		__attribute__((noipa)) void free(void *block) { (void)block; }
		int main(int count) { void *block = malloc(16); free(count > 1 ? 0 : block); return 0; }'
	record 0 -- ./program
	same "$(table)" main=1
	lacks "$stderr" warning
	record 0 -- ./program leaks
	same "$(table leaked)" main=16
	has "$stderr" "warning: only debug information can show whether free was inlined"
}

@test "the same store in another unit is no copy" {
	compile allocator.o inlinable.cc -O2 -c -DHEADERS '-DAPART=__attribute__((noinline))'
	gcc -O2 -fno-toplevel-reorder -o program allocator.o -xc - <<<'#include <stdlib.h>
		void drop(void *block) { free(block); }
		void pop(long *top) { top[-1] = 0; }'
	record 0 --focus by_pool -- ./program
	same "$(table) $(table leaked)" "by_pool=100 by_pool=320"
	lacks "$stderr" warning
}

@test "INLINE=no gives a verdict on the calls that are left" {
	compile program inlinable.cc -O2 -g '-DAPART=__attribute__((noinline))' -DAPART_FREE=
	run -0 "$CALLBLAME" run --inline=no --budget budget --update -- ./program
	lacks "$(<budget)" leaked
}

@test "an overload of operator new that is never used does not make a pool of its class" {
	echo '#include <cstdlib>
	struct Node {
		static void *operator new(size_t) noexcept;
		static void *operator new(size_t size, int) noexcept { return malloc(size); }
		__attribute__((noinline)) static void operator delete(void *block) { free(block); }
		char text[32];
	};
	void *Node::operator new(size_t) noexcept { return nullptr; }
	Node *volatile last;
	int main() { delete (last = new (0) Node); last = new (0) Node; }' | g++ -O2 -x c++ -o overloads -
	record 0 --focus main -- ./overloads
	same "$(table) $(table leaked)" "main=2 main=32"
	lacks "$stderr" warning
}

@test "nor do operators that only abort" {
	echo '#include <cstdlib>
	[[noreturn]] __attribute__((noinline)) void fail() { abort(); }
	struct Scope { static void *operator new(size_t); static void operator delete(void *); };
	void *Scope::operator new(size_t) { fail(); }
	void Scope::operator delete(void *) { fail(); }
	void *volatile last;
	int main() { if (!(last = malloc(32))) fail(); }' | g++ -O2 -x c++ -o program -
	record 0 --focus main -- ./program
	same "$(table) $(table leaked)" "main=1 main=32"
	lacks "$stderr" warning
}

@test "a class's operator new with a pool of its own is counted, or is a warning if it was inlined" {
	compile program inlinable.cc -g -DCLASS
	record 0 --focus by_pool -- ./program
	same "$(table) $(table bytes) $(table leaked)" "by_pool=100 by_pool=3200 by_pool=320"
	compile program inlinable.cc -g -DCLASS -DCHECKED -fstack-protector-all
	record 0 --focus by_pool -- ./program
	same "$(table) $(table bytes) $(table leaked)" "by_pool=100 by_pool=3200 by_pool=320"
	compile program inlinable.cc -g -O2 -DCLASS -DCHECKED
	is_unseen "some calls to Node::operator new were inlined in program"
	compile program inlinable.cc -g -DCLASS -DARENA
	record 0 --focus by_pool -- ./program
	same "$(table) $(table bytes) $(table leaked)" "by_pool=100 by_pool=3200 "
	local debug
	for debug in -g -gz -gsplit-dwarf; do
		compile program inlinable.cc -g $debug -O2 -DCLASS
		is_unseen "some calls to Node::operator new were inlined in program"
	done
	compile program inlinable.cc -O2 -DCLASS -DLIST '-DAPART_FREE=__attribute__((noinline))'
	is_unseen "some calls to a class's operator new were inlined in program, such as in by_pool"
}

@test "an object that is cut from the start of an arena does not end that block" {
	local sizes arena node ROUTE debug=-g
	for sizes in 128:16 4096:16 4096:512 1000000:512 1000000:70000; do
		arena=${sizes%:*} node=${sizes#*:}
		compile program carved.cc -O0 $debug "-DARENA=$arena" "-DNODE=$node"
		for ROUTE in "" "--sample 1" --perf; do
			[[ $ROUTE != --perf ]] || needs_root probes
			record 0 --focus 'by_*' -- ./program
			same "$sizes $ROUTE: $(table leaked)" \
				"$sizes $ROUTE: by_dropped=$node by_headed=$((10 * arena)) by_leaked=$((10 * arena))"
			lacks "$stderr" warning
		done
		debug=-g0
	done
}

@test "a request that cannot be granted leaves the other bytes, and their limit" {
	gcc -fno-builtin -w -o program -xc - <<<'#include <stdlib.h>
		int main(int count) { free(malloc(-1)); free(calloc(-1, -1)); free(malloc(1000 * count)); return 0; }'
	record 0 -- ./program
	same "$(table) $(table bytes)" "main=3 main=1000"
	run -0 "$CALLBLAME" run --budget budget --update -- ./program
	run -1 "$CALLBLAME" run --budget budget -- ./program more
	has "$output" bytes
}

@test "a budget catches the growth of an allocator that left no trace, by the memory that it takes" {
	cat >pool.cc <<-'END'
		#include <cstdlib>
		#include <sys/mman.h>
		#include <unistd.h>
		enum { SLAB = 1 << 20 };
		static char *next, *end;
		struct Node {
			char bytes[1024];
			static void *operator new(size_t size)
			{
				if (next == end)
					end = (next = (char *)(SOURCE)) + SLAB;
				return (next += size) - size;
			}
			static void operator delete(void *) {}
		};
		static Node *volatile last;
		int main(int, char **words)
		{
			for (int left = atoi(words[1]) * 1024; left; left--)
				last = new Node();
		}
	END
	local source
	for source in 'mmap(0, SLAB, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)=mappings' 'sbrk(SLAB)=mappings' \
		'malloc(SLAB)=allocations'; do
		g++ -O2 "-DSOURCE=${source%=*}" -o program pool.cc
		lacks "$(nm -C program)" operator
		rm -f budget
		run -0 "$CALLBLAME" run --budget budget --update -- ./program 2
		run -0 "$CALLBLAME" run --budget budget -- ./program 2
		run -1 "$CALLBLAME" run --budget budget -- ./program 8
		has "$output" "main is over the budget for ${source#*=}"
	done
}
