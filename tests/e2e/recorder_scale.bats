#!/usr/bin/env bats
# The recorder's room follows what is alive, and running out of it is a warning.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load run

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile crowd crowd.c -O2
	compile library.so loaded_library.c -O2 -shared -fPIC -DNAME=in_library -DCOUNT=1
	export CROWD=$PWD/crowd LIBRARY=$PWD/library.so
}

# The shared file then has 1,024 units, and each of these needs one or more for each time.
in_small_file() {
	ulimit -f 16384
	record 0 --watch malloc --focus "${FOCUS:-once}" "$@"
	lacks "$stderr" warning
}

# bats test_tags=once
@test "forks, execs and dlopens that come one at a time use the same room again" {
	local mode
	for mode in forks execs dlopens; do
		in_small_file -- "$CROWD" $mode 1500 "$LIBRARY"
		same "$mode: $(table calls malloc)" "$mode: once=1500"
	done
}

# bats test_tags=once
@test "so do they in a PID namespace" {
	needs_root "a PID namespace"
	local mode
	for mode in forks execs; do
		in_small_file -- unshare --pid --fork "$CROWD" $mode 1500
		same "$mode: $(table calls malloc)" "$mode: once=1500"
	done
}

@test "a kept profile merges processes past the first thousand, unless BY asks for all" {
	in_small_file --keep kept -- "$CROWD" forks 1100
	has "$stderr" "later processes are merged"
	output=$("$CALLBLAME" --by process --watch malloc --format json kept)
	same "$(jq -c '[.tables[].totals.calls] | [length, add]' <<<"$output")" "[1001,1100]"
	in_small_file --by process -- "$CROWD" forks 1100
	same "$(jq -c '[.tables[].totals.calls] | [length, add]' <<<"$output")" "[1100,1100]"
}

@test "threads that come in turn share their room, and thousands may be alive at once" {
	FOCUS=holds_one in_small_file -- "$CROWD" threads_in_turn 20000
	same "$(table calls malloc)" holds_one=20000
	FOCUS=holds_one in_small_file -- "$CROWD" live_threads 3000
	same "$(table calls malloc)" holds_one=3000
}

# bats test_tags=once
@test "a cgroup's limit bounds the recording, with a warning and the counts so far" {
	needs_root "a mount namespace with a mock of the cgroups"
	# shellcheck disable=SC2016 # for the inner shell
	run -0 --separate-stderr unshare --mount sh -c 'mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory &&
		echo 67108864 | tee /sys/fs/cgroup/memory.max >/sys/fs/cgroup/memory/memory.limit_in_bytes &&
		exec "$0" run --watch malloc --format json -- "$1" stacks 200000' "$CALLBLAME" "$CROWD"
	same "$(printed)" "done"
	has "$stderr" "warning: the recorder ran out of room, so calls are missing; it may use 32 MiB"
	(($(total malloc <<<"$output") > 5000))
}

# bats test_tags=once
@test "a child with few addresses is recorded while another process holds much" {
	# shellcheck disable=SC2016 # for the inner shell
	record 0 --watch malloc -- bash -c 'mkfifo hold; "$0" holds_stacks 200000 <hold |
		{ exec 5>hold; read -r _; ulimit -v 12000; exec "$0" forks 3; }' "$CROWD"
	same "$(table calls malloc | grep -owE '(branch|once)=[0-9]+' | xargs)" "branch=200000 once=3"
	lacks "$stderr" warning
}

# bats test_tags=once
@test "mlockall works under the default limit" {
	compile crowd crowd.c -O2 -Wl,--no-as-needed -lstdc++ -lm
	ulimit -l 8192
	local drop=()
	((EUID)) || drop=(setpriv --bounding-set -ipc_lock)
	unchanged --watch malloc --focus branch -- "${drop[@]}" ./crowd locks_memory 100
	same "$(table calls malloc)" branch=100
}

@test "the loader may be the command" {
	record 0 -- "$(readelf -l "$CROWD" | sed -n 's/.*interpreter: \(.*\)]/\1/p')" "$CROWD" forks 3
	same "$(table)$(grep warning <<<"$stderr")" once=3
}
