#!/usr/bin/env bats
# `callblame run --perf`: the program, the probes, and what they cannot see.
# shellcheck disable=SC2154,SC2034 # `run` sets stderr, and `table` reads IDLE

load common
load run_perf

setup_file() {
	export BUILT=$BATS_FILE_TMPDIR
	cd "$BUILT" || return
	compile puppet puppet.c -O2 -fno-omit-frame-pointer
	compile allocators allocators.cc -O2 -fno-omit-frame-pointer
	export PUPPET=$BUILT/puppet
}

# fails_check RECORDING WARNING
fails_check() {
	run -2 "$CALLBLAME" check --budget budget --update "${@:3}" "$1"
	has "$output" "$2"
}

# counts_under COMPILER FLAG...: leaves the report in $output, and that of an idle run in IDLE.
counts_under() {
	local calls="by_array=40 by_calloc=7 by_malloc=100 by_new=20 by_realloc=5"
	local bytes="by_array=2560 by_calloc=700 by_malloc=3200 by_new=80 by_realloc=5000"
	if [[ $1 != *++ ]]; then
		calls="by_calloc=7 by_malloc=100 by_realloc=5"
		bytes="by_calloc=700 by_malloc=3200 by_realloc=5000"
	fi
	COMPILER=$1 compile program other_allocators.c -O2 -Wno-deprecated "${@:2}"
	record 0 -- ./program idle
	IDLE=$output
	record 0 -- ./program
	same "$*: $(table)" "$*: $calls"
	same "$*: $(table bytes)" "$*: $bytes"
	same "$*: $(table calls realloc)" "$*: by_realloc=5"
	lacks "$stderr" warning
}

@test "every allocator counts once, with its bytes" {
	local -A bytes=([malloc]=1 [calloc]=10 [realloc]=11 [regrow]=12 [reallocarray]=14
		[aligned_alloc]=128 [posix_memalign]=15 [memalign]=16 [valloc]=17 [pvalloc]=18
		[new]=19 [array]=20 [nothrow]=21 [nothrow_array]=22 [aligned_new]=23
		[aligned_array]=24 [aligned_nothrow]=25 [aligned_nothrow_array]=26)
	local -A pool=([dwarf]=$POOL [fp]='[unknown]')
	local kind form calls sizes
	for form in $(printf '%s\n' "${!bytes[@]}" | LC_ALL=C sort); do
		calls+=" by_$form=3" sizes+=" by_$form=$((3 * bytes[$form]))"
	done
	for kind in dwarf fp; do
		record 0 --call-graph $kind -- "$BUILT/allocators"
		same "$(table)" "${pool[$kind]}=1$calls"
		same "$(table bytes)" "${pool[$kind]}=72704$sizes"
	done
}

@test "tcmalloc and mimalloc are counted, and new is told from new[] though they are one function" {
	local library
	for library in tcmalloc_minimal mimalloc; do
		counts_under g++ -l$library
		same "$(table calls 'operator new') $(table calls 'operator new[]')" "by_new=20 by_array=40"
	done
}

@test "what follows a call to an allocator's interface is not taken to be inside it" {
	local expected
	compile program other_allocators.c -O2 -ltcmalloc_minimal
	# tcmalloc's own start-up calls tc_malloc, and then operator new from the same function.
	ROUTE='' record 0 --focus 'TCMallocGuard::*' -- ./program
	expected="$(table) $(table bytes)"
	record 0 --focus 'TCMallocGuard::*' -- ./program
	same "$(table) $(table bytes)" "$expected"
}

@test "jemalloc is counted" {
	counts_under g++ -ljemalloc
}

@test "an allocator that is built into the program is counted" {
	counts_under g++ -l:libtcmalloc_minimal.a
	counts_under g++ -l:libjemalloc.a
}

@test "ASan's allocator is counted, from gcc and clang" {
	ASAN_OPTIONS=detect_leaks=0 counts_under g++ -fsanitize=address
	ASAN_OPTIONS=detect_leaks=0 counts_under clang++ -fsanitize=address
}

@test "ASan's strdup, which bypasses malloc, is counted too" {
	local compiler
	for compiler in gcc clang; do
		COMPILER=$compiler compile program other_allocators.c -O2 -fsanitize=address
		ASAN_OPTIONS=detect_leaks=0 record 0 --focus by_strdup -- ./program copy
		same "$(table)" by_strdup=3
	done
}

@test "musl's allocator is counted, and so is glibc's in a static program" {
	counts_under musl-gcc
	counts_under musl-gcc -static
	counts_under gcc -static
}

@test "a function with several names is counted under the one that is watched" {
	compile program other_allocators.c -O2 -ltcmalloc_minimal
	record 0 --watch tc_calloc -- ./program
	same "$(table calls tc_calloc)" by_calloc=7
}

@test "an allocator that only a child loads is a warning that fails a check" {
	compile child other_allocators.c -O2 -lmimalloc
	record 0 --keep kept -- sh -c ./child
	has "$stderr" "warning: $(realpath "$(gcc -print-file-name=libmimalloc.so)") was not probed"
	fails_check kept "was not probed"
}

@test "so is a static child, stripped or not" {
	compile named other_allocators.c -O2 -static
	compile stripped other_allocators.c -O2 -static -s
	record 0 --watch malloc -- sh -c './named; ./stripped'
	has "$stderr" "warning: $PWD/named was not probed"
	has "$stderr" "warning: $PWD/stripped is static and stripped"
}

@test "so is a child that perf does not follow into a set-user-ID program" {
	install -o nobody -m 4755 "$PUPPET" child
	record 0 --keep kept -- sh -c './child; true'
	has "$stderr" "warning: perf did not follow 1 of the program's processes"
	fails_check kept "did not follow"
}

@test "arguments and input pass through" {
	# shellcheck disable=SC2016 # no shell may expand it
	record 0 -- "$PUPPET" echo -t 1ms --help '' 'a b' '$(id);*' <<<input
	# shellcheck disable=SC2016
	has "$stderr" '[-t][1ms][--help][][a b][$(id);*]input'
	lacks "$stderr" warning
	# stdio has a buffer for input and one for output.
	same "$(table)" "first=5 main=2"
}

@test "signal state and PATH are the user's" {
	trap '' USR2 INT TERM PIPE
	"$CALLBLAME" run --perf -o report -- "$PUPPET" state >shown
	same "$(<shown)" "$("$PUPPET" state)"
	has "$(<shown)" SigIgn
}

@test "a failure is reported with the tables" {
	record 7 -- "$PUPPET" exit 7
	has "$stderr" "puppet exited with status 7"
	same "$(table)" first=5
	ulimit -c 0
	record 139 -- "$PUPPET" crash
	has "$stderr" "puppet was killed by signal 11"
	lacks "$stderr" .data
	same "$(table)" first=5
}

# While it waits, the program opens a file; afterwards it prints.
@test "signals reach the program" {
	for signal in HUP INT TERM USR1; do
		signalled "$signal" alone handle
		has "$stderr" "received $(kill -l "$signal")"
		same "$status $(table)" "0 first=5 last=2 main=2"
	done
}

@test "Ctrl-C is the program's to handle, and the probes go" {
	signalled INT group handle
	same "$status $(table)" "0 first=5 last=2 main=2"
	signalled INT group wait
	same "$status $(table)" "130 first=5 main=1"
	has "$stderr" "killed by signal 2"
	lacks "$(</sys/kernel/tracing/uprobe_events)" "callblame_$pid/"
}

@test "a signal that comes again after the program has ended does not cost the tables" {
	# strace sends the second one when callblame tells its threads to stop.
	# shellcheck disable=SC2016 # for the inner shell
	ASAN_OPTIONS=detect_leaks=0 run -0 --separate-stderr strace -o trace -P 'anon_inode:[eventfd]' \
		-e trace=write -e inject=write:signal=TERM "$CALLBLAME" run --perf --focus first \
		--format json -- sh -c '"$0"; kill -TERM $PPID' "$PUPPET"
	has "$(<trace)" "write("
	same "$(table)" first=5
}

@test "it needs no perf, and keeps a pprof profile with the same table, threads and sizes" {
	run -0 --separate-stderr env PATH=/nowhere TMPDIR=/nowhere \
		"$CALLBLAME" run --perf --keep kept --format json --top 0 -- "$PUPPET" family
	local live
	live=$(table bytes)
	run -0 --separate-stderr "$CALLBLAME" --format json --top 0 --from pprof kept
	agree "$(table bytes)" "$live"
	same "$(table)" "first=10 in_child=3 in_thread=4 main=1"
	run -0 --separate-stderr "$CALLBLAME" sizes --by thread kept
	same "$stderr" ""
}

@test "hits that find the buffers full are counted as lost" {
	compile attached attached.c -O0
	compile library.so perf_busy.c -O0 -shared -fPIC -DLIBRARY=in_library
	# The program's shell stops callblame for as long as it takes.
	# shellcheck disable=SC2016 # for the inner shell
	record 0 --watch malloc --call-graph dwarf,65528 -- sh -c 'kill -STOP $PPID
		until read -r _ _ state _ </proc/$PPID/stat && [ "$state" = T ]; do :; done
		echo | taskset 1 ./attached ./library.so; kill -CONT $PPID'
	local lost=${stderr#*perf lost }
	(($(total malloc <<<"$output") < 3000 && $(total malloc <<<"$output") + ${lost%% *} > 3000))
}

@test "daemons are followed to their end, whichever of their ancestors have gone" {
	# shellcheck disable=SC2016 # for the inner shell
	record 0 --watch malloc --focus first -- taskset 1 sh -c \
		'for i in 1 2 3 4 5; do ( (sleep 0.1; exec "$0") & sleep 0.01) & done' "$PUPPET"
	same "$(table calls malloc)" first=25
	lacks "$stderr" warning
}

@test "threads, fork and exec are followed" {
	record 0 -- "$PUPPET" family
	# pthread_create allocates once.
	same "$(table)" "first=10 in_child=3 in_thread=4 main=1"
	lacks "$stderr" warning
}

@test "a library, and spaces in paths" {
	mkdir "my build"
	compile "my build/libpuppet.so" puppet_library.c -O2 -shared -fPIC
	# shellcheck disable=SC2016 # for the loader
	compile "my build/a puppet" puppet.c -O2 -L"my build" -Wl,--no-as-needed,-rpath,'$ORIGIN' -lpuppet
	record 0 -- "my build/a puppet" library
	same "$(table)" "first=5 in_library=6"
}

@test "a script's children are counted" {
	printf '#!/bin/sh\n%s\n' "$PUPPET" >script
	chmod +x script
	record 0 --watch malloc --focus first -- ./script
	same "$(table calls malloc)" first=5
	lacks "$stderr" warning
}

@test "@argN sizes an allocator of the program's own" {
	compile program optimised.cc -O2
	record 0 --watch 'Arena::alloc@arg2' -- ./program
	same "$(table bytes Arena::alloc)" from_arena=400
}

@test "--keep keeps a recording, but replaces none" {
	record 0 --keep kept -- "$PUPPET"
	record 2 --keep kept -- "$PUPPET" echo ran
	has "$stderr" "kept already exists"
	lacks "$stderr" "[ran]"
	run -0 --separate-stderr "$CALLBLAME" --format json --top 0 kept
	same "$(table) $(table bytes)" "first=5 first=50"
}

@test "a kept recording fails a check on a watch that it lacks, or if the program failed" {
	record 0 --watch first --keep narrow -- "$PUPPET"
	fails_check narrow "not recorded for in_*" --watch 'in_*'
	record 7 --keep failed -- "$PUPPET" exit 7
	fails_check failed "exited with status 7"
}

@test "the notes that earlier releases put at the end of a kept perf.data still count" {
	sh -c "$("$CALLBLAME" run --perf --dry-run --keep failed -- "$PUPPET")"
	printf '\n#callblame remarks\nloss: puppet exited with status 7\nscope: allocations, \n' >>failed
	fails_check failed "exited with status 7"
	fails_check - "exited with status 7" < <(gzip <failed)
	has "$(perf script -i failed --dlfilter "$PLUGIN" 2>&1)" "exited with status 7"
}

@test "--dry-run prints commands that give the same table" {
	compile program other_allocators.c -O2 -lmimalloc
	run -0 --separate-stderr "$CALLBLAME" run --perf --dry-run --watch mi_calloc -- ./program
	local commands=$output
	has "$commands" $'\nperf record '
	# Another run comes between the probes and their use.
	CALLBLAME=$CALLBLAME sh -c "${commands/$'\n'perf record /$'\n'\"\$CALLBLAME\" run --perf -o other -- ./program; perf record }"
	run -0 --separate-stderr "$CALLBLAME" --watch mi_calloc --format json
	same "$(table calls mi_calloc)" by_calloc=7
}

@test "the next run removes the probes of one that was killed" {
	signalled KILL group wait
	for _ in {1..20}; do
		record 0 -- "$PUPPET"
		grep -q "callblame_$pid/" /sys/kernel/tracing/uprobe_events || break
	done
	lacks "$(</sys/kernel/tracing/uprobe_events)" "callblame_$pid/"
}

@test "tracefs is mounted if it is not there" {
	run -0 --separate-stderr unshare --mount \
		sh -c 'umount -ql /sys/kernel/tracing /sys/kernel/debug; exec "$@"' - \
		"$CALLBLAME" run --perf --format json --top 0 -- "$PUPPET"
	same "$(table)" first=5
}

@test "missing privileges are explained" {
	local as_user=()
	((EUID)) || as_user=(setpriv --reuid=65534 --clear-groups)
	run -2 "${as_user[@]}" /proc/self/fd/5 run --perf -- true 5<"$CALLBLAME"
	has "$output" "needs root"
}

@test "a destructor counts once, through all its variants and thunks" {
	g++ -O0 -o variants -xc++ - <<<'
		struct A { virtual ~A() {} };
		struct B { virtual ~B() {} };
		struct C : A, B { ~C() override {} };
		int main() { B *b = new C; delete b; C c; }'
	record 0 --watch 'C::~C' -- ./variants
	same "$(table calls 'C::~C')" main=2
}
