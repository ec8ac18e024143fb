#!/usr/bin/env bats
# `lost` is what no pointer reaches.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load run

setup_file() {
	export LOST=$BATS_FILE_TMPDIR/lost KERNEL=$BATS_FILE_TMPDIR/kernel
	compile "$KERNEL" lost_kernel.c -O2 -g -pthread
	compile "$LOST" lost.c -O2 -g -pthread
}

SHAPES='lose_by_free=77 lose_head=16 lose_large=1051576 lose_last=10008 lose_ring=144 lose_tail=4000'
THREADS='lose_argument=23 lose_in_thread=43'

is_blank() {
	same "$(jq '.tables[0].totals | has("leaked") and (has("lost") | not)' <<<"$output")" true
}

# start_server PROGRAM...: sets runner and pid. Descriptor 7 is its input, and 8 its output.
start_server() {
	rm -f to from
	mkfifo to from
	"$CALLBLAME" run --format json --watch allocations -o final -- "$@" <to >from 3>&- &
	runner=$!
	exec 7>to 8<from
	read -r pid <&8
}

stop_server() {
	exec 7>&- 8<&-
	wait "$runner"
}

@test "blocks that nothing reaches are lost, and none that a root or an interior pointer does" {
	record 0 --watch allocations -- "$LOST" shapes
	same "$(table lost)" "$SHAPES"
	record 0 --watch allocations --keep kept.pb.gz -- "$LOST" shapes nested
	same "$(table lost)" "$SHAPES"
	run -0 --separate-stderr "$CALLBLAME" --format json --value lost kept.pb.gz
	same "$(table lost)" "$SHAPES"
}

@test "a pointer keeps its block if it is unaligned, mangled, tagged or one past the end" {
	compile low lost.c -O2 -g -pthread -no-pie
	# Without ASLR, the heap of `low` is under 16 MiB.
	for program in "$LOST" ./low 'setarch -R ./low'; do
		for more in '' large; do
			# shellcheck disable=SC2086 # lists of words
			record 0 --watch allocations -- $program disguised $more wipe
			same "$(table lost)" lose_unaligned=36
		done
	done
}

@test "a block is kept by epoll, a timer, a pipe, a socket pair, an eventfd, a file with no name or the signal stack" {
	record 0 --watch allocations -- "$KERNEL" kernel wipe
	same "$(table lost)" lose_by_free=77
}

@test "a block is kept by a queued signal, and by any message of a socket" {
	record 0 --watch allocations -- "$KERNEL" queues freed wipe
	same "$(table lost)" lose_by_free=154
	record 0 --watch allocations -- "$KERNEL" queues threads wipe
	same "$(table lost)" "$THREADS"
}

@test "a block is kept by a FIFO" {
	record 0 --watch allocations -- "$KERNEL" fifo freed wipe
	same "$(table lost)" lose_by_free=154
}

@test "a POSIX queue leaves it blank if it has a message, or mq_notify has a value" {
	"$KERNEL" message_queue || skip "this kernel has no POSIX message queues"
	record 0 --watch allocations -- "$KERNEL" empty_queue freed wipe
	same "$(table lost)" lose_by_free=154
	for mode in message_queue notification; do
		record 0 --watch allocations -- "$KERNEL" $mode wipe
		is_blank
		has "$stderr" "a message waits for it"
	done
}

@test "a snapshot sees queued signals and messages, and leaves them there" {
	start_server "$KERNEL" queues serve check_queues
	run -0 --separate-stderr "$CALLBLAME" snapshot --format json --watch allocations --value lost "$pid"
	stop_server
	same "$(table lost)" "$THREADS"
}

@test "a request in flight keeps its block, or leaves it blank if the kernel hides the pointer" {
	"$KERNEL" ring aio || skip "this kernel has no io_uring or no io_submit"
	record 0 --watch allocations -- "$KERNEL" ring freed wipe
	same "$(table lost)" lose_by_free=154
	for mode in full_ring aio; do
		record 0 --watch allocations -- "$KERNEL" $mode wipe
		is_blank
		has "$stderr" "may be in flight"
	done
}

@test "the first screen names the lines, with the heads of lost structures first" {
	record 0 --value lost --watch allocations -- "$LOST" shapes
	same "$(jq -r '.tables[] | select(.title == "lost blocks") | .rows | map("\(.name)=\(.direct)") | join(" ")' <<<"$output")" \
		'lose_large=1048576 lose_last=10008 lose_by_free=77 lose_ring=48 lose_head=16 lose_tail=0 lose_large=0'
	run -0 --separate-stderr "$CALLBLAME" run -- "$LOST" shapes
	has "${output#*lost blocks}" "lost.c:$(grep -n 'block(10008)' "$BATS_TEST_DIRNAME/../programs/lost.c" | cut -d: -f1)"
	run -0 --separate-stderr "$CALLBLAME" run -- "$LOST" nested
	lacks "$output" "lost blocks"
}

@test "threads that still run keep their blocks, and those that have ended do not" {
	for _ in {1..10}; do
		record 0 --watch allocations -- "$LOST" threads
		same "$(table lost)" "$THREADS"
	done
}

@test "a realloc under way keeps what its block points to, and nothing that a lost block or an arena does" {
	record 0 --watch allocations -- "$LOST" in_realloc wipe
	same "$(table lost)" lose_near_realloc=125
	record 0 --watch allocations -- "$LOST" near_arena wipe
	same "$(table lost)" lose_in_arena=65000
}

@test "threads in another PID namespace are scanned, at the exit and for a snapshot with its account" {
	needs_root "a PID namespace"
	scan_inside() {
		start_server "$@" serve
		same "$pid" 1
		pid=$(pgrep -P "$(pgrep -P "$runner" -x 'lost|unshare')")
		run -0 --separate-stderr "$CALLBLAME" snapshot --format json --value lost "$pid"
		stop_server
		same "$(table lost)" "$THREADS"
		has "$stderr" "the scan paused process $pid (lost) for "
		jq -e '.tables[0].totals.resident > 0' <<<"$output"
		output=$(<final)
		same "$(table lost)" "$THREADS"
	}
	scan_inside unshare --pid --fork "$LOST"
	scan_inside "$LOST" contained
}

@test "a fork's child reaches its blocks through those that it inherited" {
	record 0 --watch allocations -- "$LOST" forked
	same "$(table lost)" lose_by_free=154
}

@test "another allocator's free space is no root" {
	for library in libjemalloc.so.2 libmimalloc.so.2; do
		record 0 --watch allocations -- env LD_PRELOAD=$library "$LOST" freed
		same "$(table lost)" lose_by_free=154
	done
}

@test "nor are the tables that a linked-in jemalloc maps as it starts" {
	compile linked lost.c -O2 -g -pthread -Wl,--undefined=malloc -l:libjemalloc_pic.a -lstdc++ -lm
	record 0 --watch allocations -- ./linked freed wipe
	same "$(table lost)" lose_by_free=154
}

# LeakSanitizer needs ptrace too.
@test "without ptrace, one thread is still scanned, and several leave it blank" {
	ASAN_OPTIONS=detect_leaks=0 run -0 --separate-stderr strace -f -o /dev/null "$CALLBLAME" run --format json --watch allocations -- "$LOST" shapes undumpable
	same "$(table lost)" "$SHAPES"
	ASAN_OPTIONS=detect_leaks=0 run -0 --separate-stderr strace -f -o /dev/null "$CALLBLAME" run --format json --watch allocations -- "$LOST" threads
	is_blank
	has "$stderr" "lost is left blank: lost was not scanned, since ptrace may not"
}

@test "a process that was killed has no scan" {
	record 143 --watch allocations -- "$LOST" shapes die
	is_blank
}

@test "a new budget limits it" {
	record 0 --keep clean.pb.gz -- "$LOST" nested
	run -0 "$CALLBLAME" check --update --watch allocations --budget budget clean.pb.gz
	has "$(<budget)" " lost "
	run -0 "$CALLBLAME" check --update --limit lost --budget budget clean.pb.gz
	run -0 "$CALLBLAME" check --budget budget clean.pb.gz
	record 0 --keep leaky.pb.gz -- "$LOST" freed
	run -1 "$CALLBLAME" check --budget budget leaky.pb.gz
	has "$output" lose_by_free
}

@test "a snapshot scans only when asked, says how long it paused, and interrupts no call" {
	start_server "$LOST" serve
	for round in {1..5}; do
		echo >&7
		read -r pid <&8
		run -0 --separate-stderr "$CALLBLAME" snapshot --format json --value lost "$pid"
		same "$(table lost)" "lose_argument=23 lose_head=$((16 * round)) lose_in_thread=43 lose_tail=$((4000 * round))"
		has "$stderr" "the scan paused process $pid (lost) for "
	done
	run -0 --separate-stderr "$CALLBLAME" snapshot --format json "$pid"
	is_blank
	lacks "$stderr" paused
	stop_server
	output=$(<final)
	same "$(table lost)" "lose_argument=23 lose_head=80 lose_in_thread=43 lose_tail=20000"
}
