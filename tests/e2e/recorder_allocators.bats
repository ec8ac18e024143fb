#!/usr/bin/env bats
# The recorder counts every allocation once, whoever makes it and whatever serves it.
# shellcheck disable=SC2154 # `run` sets stderr
# shellcheck disable=SC2034 # `table` reads IDLE, and `compile` COMPILER

load common
load run

GUARDED_BRANCHES="-fcf-protection -Wl,-z,ibtplt,-z,now"
[[ $HOSTTYPE != aarch64 ]] || GUARDED_BRANCHES="-mbranch-protection=standard -Wl,-z,pac-plt,-z,now"

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile allocators allocators.cc -O2
	# shellcheck disable=SC2016 # for the loader
	compile loader loader.c -O2 -Wl,--enable-new-dtags,-rpath,'$ORIGIN/plugins'
	mkdir plugins
	compile plugins/libwork.so loaded_library.c -O2 -shared -fPIC
	compile plugins/libother.so loaded_library.c -O2 -shared -fPIC -DNAME=in_another -DCOUNT=200
	export BUILT=$PWD
}

follows_libraries() {
	record 0 --exclude 'lib:ld-*' --focus work -- "$BUILT/loader" opens libwork.so libother.so libwork.so
	same "$(table)" "in_another=200 in_library=2000"
	record 0 --focus 'at_*' -- "$BUILT/loader" opens libwork.so libother.so
	same "$(table)" "at_load=1200 at_unload=1200"
	lacks "$stderr" warning
}

# counts_others FLAG...: other_allocators.c as C++, less what its libraries do by themselves.
counts_others() {
	compile other other_allocators.c -O2 "$@"
	ASAN_OPTIONS=detect_leaks=0 record 0 -- ${PRELOAD:+env "LD_PRELOAD=$PRELOAD"} ./other idle
	local IDLE=$output
	ASAN_OPTIONS=detect_leaks=0 record 0 -- ${PRELOAD:+env "LD_PRELOAD=$PRELOAD"} ./other
	same "$*: $(table)" "$*: by_array=40 by_calloc=7 by_malloc=100 by_new=20 by_realloc=5"
	same "$*: $(table bytes)" "$*: by_array=2560 by_calloc=700 by_malloc=3200 by_new=80 by_realloc=5000"
	same "$*: $(table leaked)" "$*: by_array=2560 by_calloc=600 by_malloc=3200 by_new=80 by_realloc=1000"
	lacks "$stderr" warning
}

@test "every allocator counts once, with its bytes" {
	record 0 -- "$BUILT/allocators"
	local form
	local -A bytes=([malloc]=1 [calloc]=10 [realloc]=11 [regrow]=12 [reallocarray]=14
		[aligned_alloc]=128 [posix_memalign]=15 [memalign]=16 [valloc]=17 [pvalloc]=18
		[new]=19 [array]=20 [nothrow]=21 [nothrow_array]=22 [aligned_new]=23
		[aligned_array]=24 [aligned_nothrow]=25 [aligned_nothrow_array]=26)
	same "$(table)" "$POOL=1 $(printf 'by_%s\n' "${!bytes[@]}" | LC_ALL=C sort | sed 's/$/=3/' | xargs)"
	same "$(table bytes | cut -d' ' -f2-)" "$(for form in $(printf '%s\n' "${!bytes[@]}" | LC_ALL=C sort); do
		echo "by_$form=$((3 * bytes[$form]))"
	done | xargs)"
}

@test "tcmalloc, mimalloc and jemalloc are counted: linked, preloaded or built in" {
	local name COMPILER=g++
	for name in tcmalloc_minimal mimalloc jemalloc; do
		counts_others "-l$name"
		same "$name: $(table calls 'operator new[]')" "$name: by_array=40"
		PRELOAD=lib$name.so counts_others
	done
	counts_others -l:libtcmalloc_minimal.a
	counts_others -l:libjemalloc.a
	counts_others -static-libstdc++
}

@test "ASan's allocator is counted, from gcc and clang, and its strdup too" {
	local COMPILER
	for COMPILER in g++ clang++; do
		counts_others -fsanitize=address -Wno-deprecated
		ASAN_OPTIONS=detect_leaks=0 record 0 --focus by_strdup -- ./other copy
		same "$(table) $(table bytes)" "by_strdup=3 by_strdup=15"
	done
}

@test "a program's own malloc and operator new are counted" {
	local flags
	for flags in -O0 -O2 -Os; do
		compile own own_allocator.c -fno-builtin -g $flags
		record 0 -- ./own
		same "$flags: $(table), $(table bytes)" "$flags: load=10 through_others=3, load=320 through_others=14"
		# At -Os its free is a bare return, which on x86-64 has no room for a patch.
		if [[ $flags$HOSTTYPE == -Osx86_64 ]]; then
			has "$stderr" "warning: cannot patch free in own, so its calls are not seen"
			same "$(table leaked)" "load=null through_others=null"
		else
			same "$flags: $(table leaked)" "$flags: load=288 through_others=8"
			lacks "$stderr" warning
		fi
	done
	COMPILER=g++ compile own own_allocator.c -fno-builtin -O2 -Wl,--as-needed
	record 0 --focus through_others -- ./own
	same "$(table) $(table leaked) $(table calls 'operator new')" "through_others=4 through_others=8 through_others=1"
}

@test "allocations inside libc and through dlsym are counted" {
	record 0 -- "$BUILT/loader" through_libc
	same "$(table)" through_libc=1000
	record 0 -- "$BUILT/loader" through_dlsym
	same "$(table)" through_dlsym=1000
	record 0 -- "$BUILT/loader" through_format
	same "$(table)" "through_format=$(valgrind "$BUILT/loader" through_format 2>&1 | sed -n 's/.*usage: \([0-9,]*\) allocs.*/\1/p' | tr -d ,)"
}

@test "calls through pointers count once, with their sizes" {
	local flags
	for flags in -O2 "-O2 -fno-plt" "-O2 -fno-pie -no-pie" "-O2 $GUARDED_BRANCHES"; do
		# shellcheck disable=SC2086 # a list of words
		compile pointers pointers.c $flags
		record 0 --watch malloc -- ./pointers
		same "$flags: $(table bytes malloc)$stderr" "$flags: by_name=4 by_pointer=2 by_table=1"
	done
}

@test "a linked library's constructors and destructors are counted" {
	compile linked pointers.c -Wl,--no-as-needed "$BUILT/plugins/libwork.so"
	record 0 -- ./linked
	same "$(table)" "at_load=1000 at_unload=1000 by_name=1 by_pointer=1 by_table=1"
}

@test "libraries that come and go at one address keep their own names, and RUNPATH holds" { follows_libraries; }

@test "a library that binds deeply, or has a namespace of its own, is counted" {
	local mode
	for mode in binds_deeply opens_apart; do
		record 0 --focus 'work, at_*' -- "$BUILT/loader" $mode "$BUILT/plugins/libwork.so"
		same "$mode: $(table)" "$mode: at_load=1000 at_unload=1000 in_library=1000"
	done
}

@test "each kind of build gives the same callers, a tail-calling wrapper included" {
	local flags
	for flags in -O0 -O2 "-O2 -no-pie" "-O2 -fno-plt" "-O2 $GUARDED_BRANCHES" \
		"-O2 -fno-omit-frame-pointer"; do
		# shellcheck disable=SC2086 # several flags
		compile program optimised.cc $flags
		record 0 --focus main -- ./program
		same "$flags: $(table) $(table bytes)" "$flags: two_strings=20 wrapper=10 two_strings=830 wrapper=30"
	done
}

@test "a library's own tail-calling wrapper has its module and its line" {
	echo '#include <stdlib.h>
		void *wrapper(size_t size) { return malloc(size); }
		int main(void) { return !wrapper(5); }' >own.c
	gcc -O2 -g -fPIC -shared -o libown.so own.c
	gcc -o program -L. -lown -Wl,-rpath,"$PWD"
	record 0 --own lib:libown.so -- ./program
	same "$(jq -c '.tables[0].rows | map([.name, .calls, .line])' <<<"$output")" '[["wrapper",1,2]]'
}

@test "a stripped program's functions are told apart by their addresses" {
	compile program optimised.cc -O2
	local name address=()
	for name in two_strings wrapper; do
		address+=("$(nm -C program | sed -n "s/^0*\([0-9a-f]*\) t $name([a-z ]*)\$/\1/p")")
	done
	strip program
	record 0 --focus 'lib:program' -- ./program
	same "$(rows allocations <<<"$output")" "program+0x${address[0]}=20 program+0x${address[1]}=10"
	lacks "$stderr" warning
}

@test "code with no unwind tables is followed by its frame pointers" {
	compile program pointers.c -O0 -fno-asynchronous-unwind-tables
	record 0 --depth 2 -- ./program
	same "$(table)" "by_name <- main=1 by_pointer <- main=1 by_table <- main=1"
}
