#!/usr/bin/env bats
# `callblame run`. What must hold on both routes is a function that takes the route's option.
# shellcheck disable=SC2154 # `run` sets stderr
# shellcheck disable=SC2119,SC2120 # with_perf passes the option

load common
load run

setup_file() {
	export BUILT=$BATS_FILE_TMPDIR
	cd "$BUILT" || return
	compile puppet puppet.c -O2 -fno-omit-frame-pointer
	compile optimised optimised.cc -O2
	compile allocators allocators.cc -O2 -fno-omit-frame-pointer
	export PUPPET=$BUILT/puppet
}

# signalled SIGNAL WHOM MODE [OPTION...]: signals callblame or, as a terminal does, its group.
signalled() {
	local signal=$1 whom=$2 mode=$3
	shift 3
	mkdir -p tmp
	rm -f ready
	TMPDIR=$PWD/tmp setsid "$CALLBLAME" run --format json --top 0 "$@" -- "$PUPPET" "$mode" >out 2>err 3>&- &
	pid=$!
	for _ in {1..1000}; do
		[[ -e ready ]] && break
		sleep 0.02
	done
	if [[ $whom == group ]]; then kill "-$signal" -- "-$pid"; else kill "-$signal" "$pid"; fi
	status=0
	wait "$pid" || status=$?
	output=$(<out) stderr=$(<err)
}

counts_every_allocator_once() {
	record 0 "$@" -- "$BUILT/allocators"
	local -A bytes=([malloc]=1 [calloc]=10 [realloc]=11 [regrow]=12 [reallocarray]=14
		[aligned_alloc]=128 [posix_memalign]=15 [memalign]=16 [valloc]=17 [pvalloc]=18
		[new]=19 [array]=20 [nothrow]=21 [nothrow_array]=22 [aligned_new]=23
		[aligned_array]=24 [aligned_nothrow]=25 [aligned_nothrow_array]=26)
	same "$(mine)" "$(printf 'by_%s=3\n' "${!bytes[@]}" | sort | xargs)"
	same "$(mine bytes)" "$(for form in "${!bytes[@]}"; do
		echo "by_$form=$((3 * bytes[$form]))"
	done | sort | xargs)"
}

passes_arguments_and_input() {
	# shellcheck disable=SC2016 # no shell may expand it
	record 0 "$@" -- "$PUPPET" echo -t 1ms --help '' 'a b' '$(id);*' <<<input
	# shellcheck disable=SC2016
	has "$stderr" '[-t][1ms][--help][][a b][$(id);*]input'
	lacks "$stderr" warning
	same "$(mine)" first=5
}

leaves_signal_state_alone() {
	trap '' USR2 INT TERM PIPE
	same "$("$CALLBLAME" run "$@" -o report -- "$PUPPET" state 2>/dev/null)" "$("$PUPPET" state)"
}

reports_failures() {
	record 2 "$@" -- "$PUPPET" exit 7
	has "$stderr" "puppet exited with status 7"
	same "$(mine)" first=5
	ulimit -c 0
	run -2 --separate-stderr "$CALLBLAME" run "$@" -- "$PUPPET" crash
	has "$stderr" "puppet was killed by signal 11"
	lacks "$stderr" .data
	has "$output" first
}

passes_signals() {
	for signal in HUP INT TERM USR1; do
		signalled "$signal" alone handle "$@"
		same "$status" 0
		has "$stderr" "received $(kill -l "$signal")"
		same "$(mine)" "first=5 last=2"
	done
}

survives_ctrl_c() {
	signalled INT group handle "$@"
	same "$status $(mine)" "0 first=5 last=2"
	signalled INT group wait "$@"
	same "$status $(mine)" "2 first=5"
	has "$stderr" "killed by signal 2"
}

follows_threads_and_children() {
	record 0 "$@" -- "$PUPPET" family
	same "$(mine)" "first=10 in_child=3 in_thread=4"
}

sees_libraries_in_spaced_paths() {
	mkdir "my build"
	compile "my build/libpuppet.so" puppet_library.c -O2 -shared -fPIC
	# shellcheck disable=SC2016 # for the loader
	compile "my build/a puppet" puppet.c -O2 -L"my build" -Wl,--no-as-needed,-rpath,'$ORIGIN' -lpuppet
	record 0 "$@" -- "my build/a puppet" library
	same "$(mine)" "first=5 in_library=6"
}

keeps_a_recording_but_replaces_none() {
	export HOME=$PWD
	mkdir kept.old
	record 0 "$@" --keep kept -- "$PUPPET"
	local before=$output
	record 2 "$@" --keep kept -- "$PUPPET" echo ran
	has "$stderr" "kept already exists"
	lacks "$stderr" "[ran]"
	same "$("$CALLBLAME" --format json --top 0 kept | jq .tables)" "$(jq .tables <<<"$before")"
	rmdir kept.old
}

sizes_an_allocator_of_its_own() {
	record 0 "$@" --watch 'Arena::alloc@arg2' -- "$BUILT/optimised"
	same "$(rows Arena::alloc bytes <<<"$output")" from_arena=400
}

@test "uftrace: every allocator counts once, with its bytes" { counts_every_allocator_once; }
@test "uftrace: arguments and input pass through" { passes_arguments_and_input; }
@test "uftrace: signal state and PATH are the user's" { leaves_signal_state_alone; }
@test "uftrace: a failure is reported with the tables" { reports_failures; }
@test "uftrace: signals reach the program" { passes_signals; }
@test "uftrace: Ctrl-C is the program's to handle" { survives_ctrl_c; }
@test "uftrace: threads, fork and exec" { follows_threads_and_children; }
@test "uftrace: a library, and spaces in paths" { sees_libraries_in_spaced_paths; }
@test "uftrace: --keep" { keeps_a_recording_but_replaces_none; }
@test "uftrace: @argN" { sizes_an_allocator_of_its_own; }

# with_perf FUNCTION
with_perf() {
	needs_root "probes"
	"$1" --perf
}

@test "perf: every allocator counts once, with its bytes" { with_perf counts_every_allocator_once; }
@test "perf: the same with frame pointers" {
	needs_root "probes"
	counts_every_allocator_once --perf --call-graph fp
}
@test "perf: arguments and input pass through" { with_perf passes_arguments_and_input; }
@test "perf: signal state and PATH are the user's" { with_perf leaves_signal_state_alone; }
@test "perf: a failure is reported with the tables" { with_perf reports_failures; }
@test "perf: signals reach the program" { with_perf passes_signals; }
@test "perf: threads, fork and exec" { with_perf follows_threads_and_children; }
@test "perf: a library, and spaces in paths" { with_perf sees_libraries_in_spaced_paths; }
@test "perf: --keep" { with_perf keeps_a_recording_but_replaces_none; }
@test "perf: @argN" { with_perf sizes_an_allocator_of_its_own; }

@test "perf: Ctrl-C is the program's to handle, and the probes go" {
	with_perf survives_ctrl_c
	lacks "$(</sys/kernel/tracing/uprobe_events)" "callblame_$pid/"
}

@test "perf: a signal that comes again after the program has ended does not cost the tables" {
	needs_root "probes"
	mkdir bin
	# shellcheck disable=SC2016 # for the script
	printf '#!/bin/sh\n[ "$1" = record ] || kill -TERM $PPID\nexec %s "$@"\n' "$(command -v perf)" >bin/perf
	chmod +x bin/perf
	PATH=$PWD/bin:$PATH signalled TERM alone wait --perf
	same "$status $(mine)" "2 first=5"
}

@test "perf: the next run removes the probes of one that was killed" {
	needs_root "probes"
	signalled KILL group wait --perf
	for _ in {1..20}; do
		record 0 --perf -- "$PUPPET"
		grep -q "callblame_$pid/" /sys/kernel/tracing/uprobe_events || break
	done
	lacks "$(</sys/kernel/tracing/uprobe_events)" "callblame_$pid/"
	rm -r tmp
}

@test "perf: tracefs is mounted if it is not there" {
	needs_root "probes, and mounts"
	run -0 unshare --mount sh -c 'umount -ql /sys/kernel/tracing /sys/kernel/debug; exec "$@"' - \
		"$CALLBLAME" run --perf --format json --top 0 -- "$PUPPET"
	has "$(mine)" first=5
}

@test "perf: a static program and a script" {
	needs_root "probes"
	compile static puppet.c -O2 -static 2>/dev/null
	record 0 --perf -- ./static
	has "$(mine)" first=5
	printf '#!/bin/sh\n%s\n' "$PUPPET" >script
	chmod +x script
	record 0 --perf -- ./script
	has "$(mine)" first=5
}

@test "perf: missing privileges are explained" {
	local as_user=()
	((EUID)) || as_user=(setpriv --reuid=65534 --clear-groups)
	run -2 "${as_user[@]}" /proc/self/fd/5 run --perf -- true 5<"$CALLBLAME"
	has "$output" "needs root"
}

@test "each kind of build gives the same callers" {
	for flags in -O0 -O2 "-O2 -no-pie" "-O2 -fcf-protection -Wl,-z,ibtplt" "-O2 -Wl,-z,now" \
		"-O0 -pg" "-O2 -pg" \
		"-O2 -finstrument-functions -finstrument-functions-exclude-file-list=/usr/include"; do
		# shellcheck disable=SC2086 # several flags
		compile program optimised.cc $flags
		record 0 -- ./program
		same "$flags: $(mine) $(mine bytes)" \
			"$flags: two_strings=20 wrapper=10 two_strings=830 wrapper=30"
	done
	lacks "$(ls)" gmon.out
}

@test "exceptions pass through optimised code" {
	record 0 -- "$BUILT/optimised" throw
	same "$(mine)" "catcher=10 inspect=10 passed_through=10 two_strings=20 wrapper=10"
}

@test "a signal ends the wait for a child that outlives the program" {
	signalled TERM alone orphan
	same "$status $(mine)" "0 first=5"
	has "$stderr" "children of the program still ran"
}

@test "a function shorter than its patch keeps its name where symbols have sizes, as in uftrace 0.19" {
	record 0 --keep trace -- "$PUPPET"
	sed -i -E 's/^([0-9a-f]+) ([0-9a-f]+ )?t first/\1 00000003 t first/' trace/puppet.sym
	has "$(<trace/puppet.sym)" "00000003 t first"
	same "$("$CALLBLAME" --format json trace | rows malloc)" first=5
}

@test "calls deeper than 1024 are counted" {
	record 0 -- "$PUPPET" deep
	same "$(mine)" "first=5 last=2"
}

@test "a program on PATH is not mistaken for a file here" {
	cp /bin/false puppet
	PATH=$BUILT:$PATH record 0 -- puppet
	same "$(mine)" first=5
}

@test "plain text shares standard output with the program, and says nothing of filters" {
	run -0 --separate-stderr "$CALLBLAME" run --watch malloc -- "$PUPPET" echo hello </dev/null
	has "$output" "[hello]"
	has "$output" " first"
	same "$stderr" ""
}

@test "a program that makes no watched call is no cause for alarm" {
	record 0 --watch Absent::absent -- "$PUPPET"
	record 0 --watch realloc -- "$PUPPET"
	has "$stderr" "nothing matched realloc"
	lacks "$stderr" warning
}

@test "every kind of pattern survives the filter" {
	for watch in Arena::alloc 'Arena::*' '*::alloc' '/^Ar.na::/' 'Arena::alloc(unsigned long)' _ZN5Arena5allocEm; do
		record 0 --watch "it=$watch" -- "$BUILT/optimised"
		same "$watch $(rows it <<<"$output")" "$watch from_arena=10"
	done
}

@test "a report on all functions gets an unfiltered trace" {
	record 0 --report top --value calls -- "$BUILT/optimised"
	same "$(jq '.tables[0].rows[] | select(.name == "inspect") | .self' <<<"$output")" 20
}

@test "--dry-run runs nothing, and prints a command that can be pasted" {
	run -0 "$CALLBLAME" run --dry-run -- "$PUPPET" echo "it's" $'a\tb'
	same "$(ls)" ""
	has "$output" "uftrace record"
	same "$(bash -c "$output" </dev/null)" "[it's][a"$'\t'"b]"
	same "$("$CALLBLAME" --format json | rows allocations bytes)" first=50
}

@test "what uftrace cannot see is named" {
	compile unpatchable unpatchable.c
	record 0 -- ./unpatchable
	has "$stderr" "could not patch counted"
	compile unpatchable unpatchable.c -DCALLEE='"*malloc@GOTPCREL(%rip)"'
	record 0 -- ./unpatchable
	has "$stderr" "could not patch counted"
	compile direct puppet.c -fno-plt
	record 0 --watch 'malloc, dlopen' --keep direct.data -- ./direct
	has "$stderr" "calls from direct to dlopen, which bypass the PLT"
	run -2 "$CALLBLAME" check --watch malloc --budget budget --update direct.data
	has "$output" "bypass the PLT"
	compile libpuppet.so puppet_library.c -O2 -shared -fPIC
	record 0 -- "$PUPPET" dlopen ./libpuppet.so
	has "$stderr" "libpuppet.so was loaded by dlopen"
}

@test "a kept recording serves the default watches, and fails a check on any other that it lacks" {
	compile parser parser.cc -fno-builtin
	record 0 --watch use_arena --keep narrow -- ./parser
	run -0 --separate-stderr "$CALLBLAME" --format json narrow
	same "$(total List <<<"$output")" 8
	same "$(total calloc bytes <<<"$output")" 300
	run -0 "$CALLBLAME" check --budget budget --update narrow
	run -2 "$CALLBLAME" check --budget budget --update --watch 'malloc, fill_vector' narrow
	has "$output" "not recorded for fill_vector"
	"$CALLBLAME" pprof -o narrow.pb.gz narrow
	run -0 "$CALLBLAME" check --budget other --update --watch 'use_arena, List<int>::List' narrow.pb.gz
	run -2 "$CALLBLAME" check --budget other --update --watch 'use_*' narrow.pb.gz
	has "$output" "not recorded for use_*"
	needs_root "probes"
	record 0 --perf --watch use_arena --keep probes -- ./parser
	run -2 "$CALLBLAME" check --budget other --update --watch 'use_*' probes
	has "$output" "not recorded for use_*"
}

@test "a kept recording of a program that failed fails a check" {
	record 2 --keep trace -- "$PUPPET" exit 7
	run -2 "$CALLBLAME" check --budget budget --update trace
	has "$output" "exited with status 7"
	needs_root "probes"
	record 2 --perf --keep probes -- "$PUPPET" exit 7
	run -2 "$CALLBLAME" check --budget budget --update probes
	has "$output" "exited with status 7"
	run -2 "$CALLBLAME" check --budget budget --update - < <(gzip <probes)
	has "$output" "exited with status 7"
	has "$(perf script -i probes --dlfilter "$PLUGIN" 2>&1)" "exited with status 7"
	has "$(uftrace script -d trace -S "$LOADER" 2>&1)" "warning: $PUPPET exited with status 7"
}

@test "a program that uftrace cannot trace gets advice" {
	compile stripped puppet.c -s
	record 2 -- ./stripped
	has "$stderr" "is stripped"
	compile static puppet.c -static 2>/dev/null
	record 2 -- ./static
	has "$stderr" "statically linked"
	printf '#!/bin/sh\n' >script
	chmod +x script
	record 2 -- ./script
	has "$stderr" "is a script"
	compile sanitized puppet.c -fsanitize=address
	record 2 -- ./sanitized
	has "$stderr" "ended before uftrace could trace it"
	record 2 -- ./absent
	has "$stderr" "cannot run ./absent: No such file"
	run -2 env PATH="$PWD" "$CALLBLAME" run -- "$PUPPET"
	has "$output" "install the uftrace package"
}

# bats test_tags=once
@test "on the JSON program, allocations agree with heaptrack and bytes with DHAT" {
	local program calls bytes heaptrack blocks dhat
	program=$(json_program -O2)
	record 0 -- "$program" "$JSON_FILE"
	calls=$(total allocations <<<"$output") bytes=$(total allocations bytes <<<"$output")

	heaptrack -o heap "$program" "$JSON_FILE" >/dev/null 2>&1
	heaptrack=$(heaptrack_print heap.* | sed -n 's/^calls to allocation functions: \([0-9]*\).*/\1/p')
	echo "callblame $calls, heaptrack $heaptrack"
	((calls > 1000 && calls <= heaptrack && heaptrack - calls <= 5))

	# The calls that uftrace cannot see are made by libc itself, or before the program starts.
	valgrind -q --tool=dhat --num-callers=100 --dhat-out-file=dhat.json "$program" "$JSON_FILE" >/dev/null
	read -r blocks dhat < <(jq -r '.ftbl as $frames
		| [.pps[] | select([$frames[.fs[]]] | any(test("_IO_file_doallocate|fopen|_dl_init")) | not)]
		| "\(map(.tbk) | add) \(map(.tb) | add)"' dhat.json)
	same "$calls $bytes" "$blocks $dhat"
}
