#!/usr/bin/env bats
# What the real bpftrace prints of one program that it starts.
# shellcheck disable=SC2154 # bats's `run` sets stderr

load common

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	# bpftrace's probe is in every process that maps the file, so the program has a libc of its own.
	cp "$(gcc -print-file-name=libc.so.6)" .
	# shellcheck disable=SC2016 # for the loader
	compile probed probed.c -O0 -g -Wl,-rpath,'$ORIGIN'
}

# trace FORMAT KEY VALUE: one map, for the calls of malloc. bpftrace finds names only in a process
# that is alive, so the program waits until the map is printed.
trace() {
	needs_root bpftrace
	local program=$BATS_FILE_TMPDIR/probed libc=$BATS_FILE_TMPDIR/libc.so.6
	bpftrace -f "$1" -c "$program wait" -e "
		uprobe:$libc:malloc /pid == cpid/ { @[$2] = $3; }
		uprobe:$libc:pause /pid == cpid/ { print(@); clear(@); exit(); }" \
		>stacks.bt 2>&1
}

@test "a uprobe's stack does not blame the grandparent" {
	for format in text json; do
		trace "$format" ustack 'count()'
		run -0 --separate-stderr "$CALLBLAME" --format json stacks.bt
		same "$(rows malloc samples <<<"$output")" '[unknown] <- outer=5'
		has "$(jq -r '.warnings[]' <<<"$output")" 'lacks the direct caller'
	done
}

@test "a key with the return address names the caller, and stats() gives bytes" {
	for format in text json; do
		trace "$format" 'ustack, "caller=", usym(*(uint64 *)reg("sp"))' 'stats(arg0)'
		run -0 --separate-stderr "$CALLBLAME" --format json stacks.bt
		same "$(rows malloc samples <<<"$output") $(rows malloc bytes <<<"$output")" 'inner=5 inner=120'
		lacks "$output" 'lacks the direct caller'
	done
}
