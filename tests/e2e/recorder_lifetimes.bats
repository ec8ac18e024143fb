#!/usr/bin/env bats
# peak, leaked and temporary where they are known by construction, and snapshots.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load run

setup_file() {
	export LIFETIMES=$BATS_FILE_TMPDIR/lifetimes
	compile "$LIFETIMES" lifetimes.c -O2
}

lifetimes() {
	echo "peak: $(table peak); leaked: $(table leaked); temporary: $(table temporary)"
}

@test "the peak is one moment's, and a temporary is freed before the next allocation" {
	record 0 -- "$LIFETIMES" peaks
	same "$(lifetimes)" "peak: first=1000 second=300; leaked: first=50; temporary: aligned=1"
}

@test "a realloc may move, shrink, fail or free" {
	record 0 -- "$LIFETIMES" reallocs
	same "$(lifetimes)" "peak: grows=1048576 second=7; leaked: second=7 shrinks=30; temporary: first=1 grows=1"
}

@test "many blocks of many sizes are all found again, and their sizes are bounded" {
	record 0 --keep kept -- "$LIFETIMES" many_sizes
	local all=$((50 * (1999 * 1000 - 1000) + 100 * 40000))
	same "$(table bytes) $(table peak) $(table leaked)" "first=$all first=$all first=40045"
	same "$("$CALLBLAME" sizes --watch malloc --format json --top 0 kept | jq -c '[.tables[0].rows | (map(.calls) | add), (map(.bytes) | add)]')" \
		"[100000,$all]"
}

@test "blocks that another thread frees are no leak, and the peak is within its bound" {
	record 0 --exclude pthread_create -- "$LIFETIMES" other_threads
	same "$(table leaked) $(table temporary)" "first=1000 "
	local peak
	peak=$(total allocations peak <<<"$output")
	((peak <= 15000000 && peak >= 15000000 - 4 * 4096))
	same "$(jq '[.tables[0].rows[].peak] | add' <<<"$output")" "$peak"
}

@test "inherited blocks stay the parent's, and peaks are not added" {
	record 0 -- "$LIFETIMES" inherits
	same "$(lifetimes)" "peak: second=5000; leaked: first=1000 grows=400; temporary: first=1 second=1"
	has "$stderr" "the highest of 2"
}

# leak COUNT: has the program that waits leak so many blocks.
leak() {
	for _ in $(seq "$1"); do
		echo >&5
		read -r _ <&6
	done
}

start_waiting() {
	mkfifo to from
	"$CALLBLAME" run --format json -o report "$@" <to >from 2>err 3>&- &
	pid=$!
	exec 5>to 6<from
}

@test "snapshots of a running program give a window, and leave its report whole" {
	# shellcheck disable=SC2016 # for the inner shell
	start_waiting sh -c '"$0" peaks; "$0" waits; exit' "$LIFETIMES"
	leak 3
	"$CALLBLAME" snapshot -o early.pb.gz "$pid"
	leak 4
	"$CALLBLAME" snapshot -o late.pb.gz "$pid"
	same "$("$CALLBLAME" diff --watch allocations --value leaked --format json early.pb.gz late.pb.gz | rows allocations delta)" first=400
	run -2 "$CALLBLAME" check --budget budget --update late.pb.gz

	run -0 --separate-stderr "$CALLBLAME" snapshot --format json "$(pgrep -P "$(pgrep -P "$pid" -x sh)")"
	same "$(table) $(table leaked)" "first=7 first=700"
	exec 5>&-
	wait "$pid"
	same "$(jq '.tables[0].rows[] | select(.name == "first") | .calls' report)" 9
	lacks "$(<err)" snapshot
}

@test "a snapshot and a kept profile show the watches that run was given" {
	start_waiting --watch 'mine=first' --keep kept "$LIFETIMES" waits
	leak 3
	same "$("$CALLBLAME" snapshot --format json "$pid" | rows mine)" waits=3
	"$CALLBLAME" snapshot -o early.pb.gz "$pid"
	leak 4
	exec 5>&-
	wait "$pid"
	run -0 --separate-stderr "$CALLBLAME" --format json kept
	same "$(table calls mine) $(table bytes) $stderr" "waits=7 first=700 "
	same "$("$CALLBLAME" diff --format json early.pb.gz kept | rows mine delta)" waits=4
	same "$("$CALLBLAME" --watch allocations --format json kept | jq -c '[.tables[].title]')" '["allocations"]'
}

@test "only the user who started a run can take its snapshot" {
	needs_root "another user"
	start_waiting "$LIFETIMES" waits
	leak 1
	run -2 setpriv --reuid=65534 --clear-groups env -C / /proc/self/fd/7 snapshot "$pid" 7<"$CALLBLAME"
	exec 5>&-
	wait "$pid"
	same "$output" "callblame: process $pid is under another user's \`callblame run\`"
}

@test "a process that is under no run has no snapshot" {
	run -2 "$CALLBLAME" snapshot $$
	has "$output" "is not under \`callblame run\`"
	run -2 "$CALLBLAME" snapshot twelve
	has "$output" "usage: callblame snapshot"
}
