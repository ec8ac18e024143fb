#!/usr/bin/env bats
# Snapshots, windows and `run --every`, on a server that allocates when it is told to.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load run

setup_file() {
	export SERVER=$BATS_FILE_TMPDIR/server
	compile "$SERVER" server.c -O2 -g -pthread
}

teardown() {
	exec 5>&-
	[[ -z ${pid-} ]] || wait "$pid" 2>/dev/null || true
}

# start [OPTION...]: the run is $pid, and leads a process group. LAUNCH holds words to put before it.
start() {
	rm -f to from
	mkfifo to from
	setsid "${LAUNCH[@]}" "$CALLBLAME" run --exclude pthread_create -o report "$@" -- "$SERVER" <to >from 2>err 3>&- &
	pid=$!
	exec 5>to 6<from
	ask .
}

ask() {
	printf %s "$1" >&5
	read -r -t 30 -n "${#1}" _ <&6
}

stop() {
	exec 5>&-
	wait "$pid"
}

snapshot() {
	run -0 --separate-stderr "$CALLBLAME" snapshot --exclude pthread_create --format json "$@"
}

has_begun() {
	[[ $(ls -l "/proc/$window/fd") == *signalfd* ]]
}

# begin NAME ARG...: begins a window that is $window, and whose report goes to NAME.
begin() {
	"$CALLBLAME" snapshot --for 1m --exclude pthread_create --format json -o "$@" 3>&- 5>&- &
	window=$!
	eventually has_begun
}

# end NAME [PROCESS]
end() {
	kill "${2:-$window}"
	wait "${2:-$window}"
	output=$(<"$1")
}

# tasks [VALUE]: the rows of each task's table of allocations in $output.
tasks() {
	jq -r --arg value "${1:-calls}" '[.tables[] | select(.title == "allocations")
		| .rows | map("\(.name)=\(.[$value])") | sort | join(" ") | select(. != "")] | sort | join("; ")' <<<"$output"
}

# changes: each task's changed rows in a diff in $output.
changes() {
	jq -r '[.tables[] | select(.title == "allocations" and any(.rows[]; .delta != 0))
		| "\(.task | sub("[0-9]+"; "N")): \(.rows | map(select(.delta != 0) | "\(.name)=\(.delta)") | sort | join(" "))"] | sort | join("; ")' <<<"$output"
}

count_files() {
	compgen -G "$1" | wc -l
}

has_files() {
	(($(count_files "$2") >= $1))
}

@test "what ended processes held is not live in a snapshot, but is leaked in the end" {
	start --format json
	ask lfffzPhh
	snapshot "$pid"
	same "$(table); $(table leaked)" "in_child=4 in_helper=2 leaks=1; in_helper=20 leaks=100"
	ask q
	snapshot "$pid"
	same "$(table leaked)" "leaks=100"
	stop
	output=$(<report)
	same "$(table leaked)" "in_child=4194304 in_helper=20 leaks=100"
}

@test "a snapshot's account is of a running process, and its peak may be of one that has ended" {
	start
	ask lL
	snapshot --report callers,memory "$pid"
	same "$(table peak)" "fills=33554432"
	(($(total memory resident <<<"$output") < 16 << 20))
	lacks "$(table resident)" fills
}

@test "a window has its own mappings, and can be sampled" {
	start --sample 4KiB
	ask Fmm
	begin window --report callers,memory "$pid"
	ask Fm
	end window
	same "$(table bytes) $(table leaked)" "fills=33554432 fills=33554432"
	same "$(table calls mappings) $(table leaked mappings)" "maps=1 maps=1048576"
	stop
	lacks "$(<err)" warning
}

@test "a window has its own calls, also of processes that end in it" {
	local options
	for options in "" "--keep kept" "--every 1h --keep kept.%p"; do
		# shellcheck disable=SC2086 # a list of words
		start --format json $options
		ask llcfffPhh
		begin first "$(pgrep -P "$pid" -x server)"
		local first=$window
		ask lllcccfhq
		begin second "$pid"
		ask lff
		end first "$first"
		same "$(table)" "churns=3 in_child=3 in_helper=1 leaks=4"
		same "$(table bytes); $(table leaked)" "churns=3000 in_child=3145728 in_helper=10 leaks=400; leaks=400"
		ask l
		end second
		same "$(table); $(table leaked)" "in_child=2 leaks=2; leaks=200"
		stop
		output=$(<report)
		same "$(table)" "churns=4 in_child=6 in_helper=3 leaks=7"
	done
}

@test "a pool has windows and threads too" {
	start --watch 'pool=wrapper@arg1@free0'
	ask ww
	begin window --by thread "$pid"
	ask www
	end window
	same "$(table calls pool) $(table leaked pool)" "wrapped=3 wrapped=21"
	has "$output" '"task": "thread '
}

@test "a window ends by itself or with the run, and one that is given up does no harm" {
	start
	ask ll
	snapshot --for 50ms "$pid"
	same "$(table)" ""
	has "$stderr" "a window of 0."
	begin abandoned "$pid"
	kill -KILL "$window"
	begin last "$pid"
	ask lll
	stop
	wait "$window"
	output=$(<last)
	same "$(table)" "leaks=3"
}

@test "threads and processes are apart without --keep, in a snapshot and in a window" {
	start
	ask Tlhh
	snapshot --by thread "$pid"
	same "$(tasks)" "in_helper=2; leaks=1"
	begin threads --by thread "$pid"
	ask hlll
	end threads
	same "$(tasks leaked)" "in_helper=10; leaks=300"
	stop

	start --every 1h --keep kept
	ask ffffffffffffffffffffPhhl
	snapshot --by process --exclude in_child "$pid"
	same "$(tasks)" "in_helper=2; leaks=1"
	local helper
	helper=$(pgrep -P "$(pgrep -P "$pid" -x server)")
	has "$output" "process $helper (server)"
	begin helper "$helper"
	ask lhq
	end helper
	same "$(table)" "in_helper=1"
}

@test "a saved window has every report, its own timeline and its duration" {
	start --keep kept
	ask Fc
	begin window.pb.gz --report pprof "$pid"
	ask llc
	end /dev/null
	same "$("$CALLBLAME" folded --watch malloc window.pb.gz | sed 's/.*main;//' | xargs)" "churns;malloc 1 leaks;malloc 2"
	same "$("$CALLBLAME" sizes --watch malloc --format json window.pb.gz | jq -c '[.tables[0].rows[].bytes] | sort')" "[200,1000]"
	run -0 "$CALLBLAME" timeline window.pb.gz
	has "$output" leaks
	lacks "$output" fills
	"$CALLBLAME" html -o page.html window.pb.gz
	run -2 "$CALLBLAME" check --budget budget --update window.pb.gz
	run -0 go tool pprof -raw window.pb.gz
	has "$output" "PeriodType: space bytes"
	has "$output" "Duration: "
}

@test "a window's memory timeline has no account from before it" {
	start
	snapshot "$pid"
	ask F
	snapshot "$pid"
	snapshot "$pid"
	begin window --report timeline "$pid"
	ask l
	end window
	same "$(jq '[.tables[] | select(.title == "memory") | .rows[].resident] | min > 32 * 1048576' <<<"$output")" true
}

has_merged() {
	[[ $("$CALLBLAME" snapshot --by thread "$pid" 2>&1) == *"of ended processes, so their tables come first"* ]]
}

@test "a snapshot says why it lacks sizes, and whose its first tables are" {
	start
	ask ccl
	run -0 "$CALLBLAME" snapshot --report sizes "$pid"
	has "$output" "some sizes are unknown: a snapshot has the size of each call only if the run has --keep"
	ask f
	eventually has_merged
}

@test "the last of --every's files survives SIGKILL of everything" {
	start --every 50ms --keep 'heap.%p.%t.pb.gz'
	local program file
	program=$(pgrep -P "$pid" -x server)
	ask lll
	eventually has_files $(($(count_files 'heap.*') + 2)) 'heap.*'
	kill -KILL -- "-$pid"
	wait "$pid" || true
	for file in heap.*; do
		[[ $file =~ ^heap\.$program\.[0-9]{8}T[0-9]{6}\.[0-9]{3}Z\.pb\.gz$ ]]
		run -0 --separate-stderr "$CALLBLAME" --format json "$file"
	done
	same "$(table leaked)" "leaks=300"
	run -0 go tool pprof -raw "$file"
	has "$output" "Period: 1"
	has "$output" "Time: $(date +%Y)"
	lacks "$output" "Duration: "
}

@test "a program that kills its own process group is saved first" {
	start --every 1h --keep heap
	printf lllK >&5
	wait "$pid" || same $? 137
	run -0 --separate-stderr "$CALLBLAME" --format json heap
	same "$(table leaked)" "leaks=300"
}

@test "the signals that servers are told things by reach the program, and do not end the run" {
	local signal
	for signal in ABRT WINCH PWR RTMIN+3; do
		# shellcheck disable=SC2016 # for the inner shell
		run -7 "$CALLBLAME" run -o report -- bash -c \
			'trap "exit 7" $0; (kill -s $0 $PPID); for _ in {1..600}; do sleep 0.05; done' "$signal"
	done
}

@test "with no %t one file is replaced, and it ends as the whole run's" {
	start --every 20ms --keep 'heap%%.%p' -o 'report.%p'
	local program
	program=$(pgrep -P "$pid" -x server)
	eventually has_files 1 'heap*'
	ask ll
	stop
	same "$(echo heap* report*)" "heap%.$program report.$program"
	run -0 --separate-stderr "$CALLBLAME" --format json "heap%.$program"
	same "$(table) $stderr" "leaks=2 "
}

@test "it saves early when resident memory grows" {
	start --every 1h --keep 'heap.%t'
	ask F
	eventually has_files 1 'heap.*'
	ask FF
	eventually has_files 2 'heap.*'
}

@test "it saves early when the cgroup is nearly full" {
	needs_root "a mount namespace"
	mkdir -p cgroup/memory
	echo 1000000000 | tee cgroup/memory.max >cgroup/memory/memory.limit_in_bytes
	use() {
		printf 'anon %d\nfile 900000000\nshmem %d\ntotal_rss %d\ntotal_shmem %d\n' "$@" "$@" >stat
		cp stat cgroup/memory/memory.stat
		mv stat cgroup/memory.stat
	}
	use 100000000 0
	# shellcheck disable=SC2016 # for the inner shell
	LAUNCH=(unshare --mount sh -c 'mount --bind cgroup /sys/fs/cgroup && exec "$@"' sh)
	start --every 1h --keep 'heap.%t'
	sleep 0.2
	same "$(count_files 'heap.*')" 0
	use 500000000 320000000
	eventually has_files 1 'heap.*'
	use 600000000 320000000
	eventually has_files 2 'heap.*'
	sleep 0.2
	same "$(count_files 'heap.*')" 2
}

@test "a full disk is one warning, and saving resumes when there is room" {
	needs_root "a mount namespace"
	mkdir disk
	# shellcheck disable=SC2016 # for the inner shell
	LAUNCH=(unshare --mount sh -c 'mount -t tmpfs -o size=64k none disk && head -c 64k /dev/zero >disk/full && exec "$@"' sh)
	start --every 20ms --keep disk/heap
	local disk=/proc/$pid/cwd/disk
	eventually grep -q "warning: cannot write disk/heap: No space left" err
	ask ll
	sleep 0.2
	same "$(ls "$disk") $(wc -l <err)" "full 1"
	rm "$disk/full"
	eventually test -e "$disk/heap"
	stop
}

@test "a unit's filter of system calls does not kill the run" {
	# The filter would kill LeakSanitizer's tracer at its ptrace, and the exit would wait for ever.
	LAUNCH=(env ASAN_OPTIONS=detect_leaks=0 "$SERVER")
	start --format json
	ask Thl
	stop
	output=$(<report)
	same "$(table)" "in_helper=1 leaks=1"
}

@test "what systemd addresses to the run's pid reaches the program" {
	# shellcheck disable=SC2016 # for the inner shells
	run -0 --separate-stderr sh -c 'LISTEN_PID=$$ WATCHDOG_PID=1 exec "$@"' sh \
		"$CALLBLAME" run -o report -- sh -c 'echo $((LISTEN_PID - $$)) $WATCHDOG_PID'
	same "$output" "0 1"
}

@test "a wrong --every or --for is explained" {
	run -2 "$CALLBLAME" run --every 1s -- true
	has "$output" "--every needs a file"
	run -2 "$CALLBLAME" run --every soon --keep kept -- true
	has "$output" '--every takes a time such as 500ms, 5s or 2m, not "soon"'
	run -2 "$CALLBLAME" run --perf --every 1s --keep kept -- true
	has "$output" "cannot be used with --perf"
	run -2 "$CALLBLAME" run --every 1s --keep 'absent/%t' -- true
	has "$output" "cannot write absent/"
	touch kept
	run -2 "$CALLBLAME" run --every 1s --keep kept -- true
	has "$output" "kept already exists"
	run -2 "$CALLBLAME" snapshot --for 0 $$
	has "$output" "--for takes a time"
}

@test "diff pairs the threads of one run by id, and those of two runs by name" {
	start
	ask Tlh
	"$CALLBLAME" snapshot -o early.pb.gz "$pid"
	ask llhhh
	"$CALLBLAME" snapshot -o late.pb.gz "$pid"
	stop
	run -0 --separate-stderr "$CALLBLAME" diff --by thread --format json early.pb.gz late.pb.gz
	same "$(changes)" "thread N (server): in_helper=3; thread N (server): leaks=2"
	start --keep other.pb.gz
	ask Tlllllh
	stop
	run -0 --separate-stderr "$CALLBLAME" diff --by thread --format json early.pb.gz other.pb.gz
	same "$(changes)" "thread (server): leaks=4"
}

@test "a window and a diff have the table through wrappers, also if only one side needs it" {
	start
	ask wllllllllllllllllllll
	"$CALLBLAME" snapshot -o early.pb.gz "$pid"
	begin window --format text "$pid"
	ask wwwwwwwwwwwwwwwwwwww
	end window
	has "$output" "allocations through wrappers"
	has "$output" wrapped
	lacks "$output" peak
	"$CALLBLAME" snapshot -o late.pb.gz "$pid"
	run -0 --separate-stderr "$CALLBLAME" diff --watch allocations early.pb.gz late.pb.gz
	same "$(grep -E '[0-9].* wrappe[rd]\b' <<<"$output" | awk '{ print $1, $2, $3 }' | xargs)" "1 21 +20 1 21 +20"
	has "$output" "allocations through wrappers"
	run -0 --separate-stderr "$CALLBLAME" diff early.pb.gz early.pb.gz
	lacks "$output" "through wrappers"
}
