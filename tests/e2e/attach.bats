#!/usr/bin/env bats
# `callblame attach`, on a process that the test has started.
# shellcheck disable=SC2154,SC2030,SC2031 # `run` sets stderr, and each test sets its own attacher

load common

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile attached attached.c -O0 -g
	compile library.so perf_busy.c -O0 -shared -fPIC -DLIBRARY=in_library
}

setup() {
	start_test
	needs_root "probes"
	cp "$BATS_FILE_TMPDIR"/{attached,library.so} .
	mkfifo input ready
}

teardown() {
	exec 7>&-
	[[ ! ${attacher-} ]] || lacks "$(</sys/kernel/tracing/uprobe_events)" "callblame_$attacher/"
}

# start [COMMAND...]: starts the process, whose input is descriptor 7.
start() {
	(($#)) || set -- ./attached ./library.so "$(gcc -print-file-name=libmimalloc.so)"
	"$@" <input >ready 3>&- &
	target=$!
	exec 7>input
	read -r <ready
}

# attach OPTION...: returns once it is counting, which is when it has its third thread.
attach() {
	env --default-signal "$CALLBLAME" attach --format json --top 0 "$@" "$target" >out 2>err 3>&- 7>&- &
	attacher=$!
	local threads
	for _ in {1..1000}; do
		threads=("/proc/$attacher/task/"*)
		((${#threads[@]} < 3)) || return 0
		sleep 0.02
	done
	return 1
}

# Lets the process end, and with it the count.
finish() {
	exec 7>&-
	wait "$target"
	wait "$attacher"
}

# The program's own rows, as pthread_create's vary with the C library.
own_rows() {
	rows allocations "$@" | tr ' ' '\n' | grep '^in_' | sort | xargs
}

@test "a process whose main thread has ended is counted" {
	gcc -fno-builtin -pthread -o headless -xc - <<<'#include <pthread.h>
		#include <stdlib.h>
		#include <unistd.h>
		static void *in_worker(void *first) {
			pthread_join((pthread_t)first, NULL);
			for (char byte = write(1, "\n", 1); read(0, &byte, 1) == 1;) free(malloc(1));
			_exit(0);
		}
		int main(void) { pthread_create(&(pthread_t){ 0 }, NULL, in_worker, (void *)pthread_self()); pthread_exit(NULL); }'
	start ./headless
	attach --for 60s
	echo 1234 >&7
	finish
	same "$(own_rows <out)" in_worker=5
}

@test "old threads, new threads and a loaded library are counted, from attaching on" {
	local stacks
	for stacks in dwarf fp; do
		start
		attach --for 1m --call-graph $stacks
		printf '\n\n' >&7
		finish
		same "$(own_rows <out)" "in_library=2 in_new_thread=2 in_worker=6000"
		same "$(own_rows bytes <out)" "in_library=2 in_new_thread=200 in_worker=60000"
		same "$(own_rows leaked <out | cut -d ' ' -f 2-)" "in_new_thread=200 in_worker=0"
		same "$(own_rows temporary <out | cut -d ' ' -f 2-)" "in_new_thread=0 in_worker=6000"
		has "$(<err)" "until it ended"
		lacks "$(<err)" "lost"
	done
}

@test "a process that is busy when the probes come and go has no false leaks" {
	gcc -fno-builtin -pthread -o busy -xc - <<<'#include <pthread.h>
		#include <stdlib.h>
		#include <unistd.h>
		void *churn(void *none) { for (;;) free(malloc(100)); return none; }
		int main(void) {
			pthread_t thread;
			for (int i = 0; i < 2; i++) pthread_create(&thread, 0, churn, 0);
			char byte;
			return write(1, "\n", 1) != 1 || read(0, &byte, 1);
		}'
	start ./busy
	run -0 --separate-stderr "$CALLBLAME" attach --for 100ms --call-graph fp --format json "$target" 7>&-
	jq -e '.tables[0].totals | .calls > 100 and .leaked != null and .leaked <= 200 and .peak <= 200' <<<"$output"
}

@test "what probes cannot give is refused before the wait" {
	start
	run -2 timeout 20 "$CALLBLAME" attach --for 1m --value time "$target" 7>&-
	has "$output" "but not time"
	run -2 timeout 20 "$CALLBLAME" attach --for 1m --watch in_worker --value peak "$target" 7>&-
	has "$output" "peak needs a watched allocator"
}

@test "a program is not taken for replaced, nor loses its lines, because its process has ended" {
	cp attached split
	objcopy --only-keep-debug split split.debug
	objcopy --strip-debug --add-gnu-debuglink split.debug split
	start ./split ./library.so
	attach --for 1m
	echo >&7
	finish
	has "$(<out)" attached.c
	rm split.debug
	start ./split ./library.so
	attach --for 1m
	echo >&7
	finish
	lacks "$(<err)" replaced
}

@test "the time runs out, and the process goes on as it was" {
	start
	local before
	before=$(grep ' r-xp ' "/proc/$target/maps")
	"$CALLBLAME" attach --for 200ms "$target" 2>err 7>&- &
	attacher=$!
	wait $attacher
	has "$(<err)" "the calls of process $target in 0."
	same "$(grep ' r-xp ' "/proc/$target/maps")" "$before"
	echo >&7
	exec 7>&-
	wait "$target"
}

@test "any signal ends the count with a report, and the probes go" {
	start
	local signal
	for signal in INT TERM HUP QUIT USR1 XCPU; do
		attach --for 1m
		has "$(</sys/kernel/tracing/uprobe_events)" "callblame_$attacher/"
		kill -$signal "$attacher"
		wait "$attacher"
		has "$(<err)" "until a signal came"
		lacks "$(</sys/kernel/tracing/uprobe_events)" "callblame_$attacher/"
	done
}

@test "after SIGKILL the process is unharmed, and the next attach removes the probes" {
	start
	attach --for 1m
	kill -KILL "$attacher"
	wait "$attacher" || true
	echo >&7
	"$CALLBLAME" attach --for 1ms "$target" 7>&-
	exec 7>&-
	wait "$target"
}

@test "files that were replaced since the process started are still probed and named" {
	start
	rm attached library.so
	cp /bin/true attached
	attach --for 1m --watch in_library,allocations
	echo >&7
	finish
	same "$(rows in_library <out)" entry=1
	same "$(own_rows <out)" "in_library=1 in_new_thread=1 in_worker=3000"
	same "$(rows allocations file <out | grep -o 'in_worker=[^ ]*')" "in_worker=$PROGRAMS/attached.c"
}

@test "so are those of a process with its own mounts" {
	mkdir inside
	start unshare --mount sh -c 'mount -t tmpfs none inside && cp attached library.so inside &&
		exec inside/attached inside/library.so'
	attach --for 1m
	echo >&7
	finish
	same "$(own_rows <out)" "in_library=1 in_new_thread=1 in_worker=3000"
}

@test "an allocator that is loaded meanwhile is a warning" {
	start
	attach --for 1m
	printf l >&7
	finish
	has "$(<err)" "warning: $(realpath "$(gcc -print-file-name=libmimalloc.so)") was not probed"
}

@test "a kept profile has the threads' names, and no budget passes on it" {
	start
	attach --for 1m --keep kept.pb.gz
	echo >&7
	finish
	same "$("$CALLBLAME" folded --by thread kept.pb.gz | grep -c '(worker);.*in_worker;malloc 1000$')" 3
	run -2 "$CALLBLAME" check --budget budget --update kept.pb.gz
	has "$output" "the calls of process $target"
}

@test "a process under run is for snapshot" {
	start "$CALLBLAME" run -o /dev/null -- ./attached ./library.so
	local child
	child=$(pgrep -P "$target" -x attached)
	run -2 "$CALLBLAME" attach --for 1s "$child"
	has "$output" "callblame snapshot $child"
}

@test "a wrong time, process or user is explained" {
	start
	run -2 "$CALLBLAME" attach "$target"
	has "$output" "attach --for 5s PID"
	run -2 "$CALLBLAME" attach --for 5days "$target"
	has "$output" 'a time such as 500ms, 5s or 2m, not "5days"'
	run -2 "$CALLBLAME" attach --for 1s 2147483647
	has "$output" "there is no process 2147483647"
	local threads=("/proc/$target/task/"*) thread
	for thread in "${threads[@]##*/}"; do
		((thread == target)) || break
	done
	run -2 "$CALLBLAME" attach --for 1s "$thread"
	has "$output" "$thread is a thread"
	run -2 "$CALLBLAME" attach --for 1s --watch absent "$target"
	has "$output" "matches WATCH"
	run -2 setpriv --reuid=65534 --clear-groups /proc/self/fd/5 attach --for 1s "$target" 5<"$CALLBLAME"
	has "$output" "needs root"
}
