#!/usr/bin/env bats
# A damaged recording, a full disk or Ctrl-C: a partial result that says so, or a clear error.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common
load uftrace

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	echo 'void *malloc(unsigned long); void f(char *s) { malloc(1); } int main() { f("text"); f("more"); }' >small.c
	gcc -pg -fno-builtin -w -o small small.c
	record -d small.data -A f@arg1/s -A malloc@arg1 ./small
	compile flow flow.c -pg -O0
}

fresh_copy() {
	rm -rf uftrace.data
	cp -r "$BATS_FILE_TMPDIR/small.data" uftrace.data
	records=$(echo uftrace.data/[0-9]*.dat)
}

# judged: "whole", "error", or for a result with a warning "partial" and its rows as NAME=CALLS.
judged() {
	local status=0 rows
	"$CALLBLAME" --watch malloc --format tsv >table 2>messages || status=$?
	# awk starts ten times as fast as jq.
	rows=$(awk -F '\t' 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
		{ print $at["name"] "=" $at["calls"] "/" $at["bytes"] }' table)
	if ((status == 2)) && grep -q '^callblame: .*uftrace.data' messages; then
		echo error
	elif ((status == 0)) && grep -q '^callblame: warning: ' messages; then
		rows=${rows%/*}
		echo "partial ${rows:-no rows}"
	elif ((status == 0)) && [[ $rows == f=2/2 ]]; then
		echo whole
	else
		echo "status $status: $(cat table messages)"
	fi
}

@test "records cut at any byte give the calls before the cut, and say so" {
	fresh_copy
	same "$(judged)" whole
	for ((size = $(stat -c %s "$records") - 1; size >= 0; size--)); do
		truncate -s $size "$records"
		judged
	done >verdicts
	same "$(uniq verdicts)" $'partial f=2\npartial f=1\npartial no rows'
}

@test "a thread's records cut between two calls are noticed" {
	record "$BATS_FILE_TMPDIR/flow" threads
	truncate -s 1600 "$(find uftrace.data -name '[0-9]*.dat' -size +100k | head -n 1)"
	both --watch watched
	has "$(warnings)" "cut short"
}

# never_wrong FILE: a caller is true, or its frame was lost. Only a list of functions or threads can hide malloc.
never_wrong() {
	local verdict
	verdict=$(judged)
	case $verdict in
	error | whole | 'partial f=2' | 'partial [unknown]'*=2) ;;
	'partial no rows') [[ $1 == *.sym || $1 == *.map || $1 == */task.txt ]] ;;
	*) false ;;
	esac || same "$1: $verdict" "$1: whole"
}

@test "a list of tasks that is cut between two lines names the thread that it has lost" {
	fresh_copy
	sed -i '2,$d' uftrace.data/task.txt
	same "$(judged)" "partial no rows"
	has "$(cat messages)" "$(basename "$records" .dat)"
}

@test "a side file that is cut, missing or garbled never gives a wrong result" {
	local file
	for file in info task.txt 'sid-*.map' small.sym libc.so.6.sym 'perf-cpu*.dat'; do
		fresh_copy
		file=$(compgen -G "uftrace.data/$file" | head -n 1)
		local size step
		size=$(stat -c %s "$file")
		for ((step = size / 25 + 1; size >= 0; size -= step)); do
			truncate -s "$size" "$file"
			never_wrong "$file"
		done
		seq 1000 | gzip | tail -c +20 >"$file"
		never_wrong "$file"
		rm "$file"
		never_wrong "$file"
		mkfifo "$file"
		never_wrong "$file"
	done
}

@test "damage in the middle of the records is named by its byte" {
	fresh_copy
	head -c 16 /dev/zero | dd of="$records" bs=16 seek=3 conv=notrunc status=none
	run -0 --separate-stderr "$CALLBLAME"
	has "$stderr" "$records is damaged at byte 48"
}

@test "lost records are counted by the reader and the plugin, and the rest keep their callers" {
	fresh_copy
	# Time 0, then type 2 with the magic, and 300 in the address field.
	{ head -c 80 "$records" && printf '\0\0\0\0\0\0\0\0\x2a\0\x2c\x01\0\0\0\0' && tail -c +81 "$records"; } >spliced
	mv spliced "$records"
	both --watch malloc
	same "$(rows malloc <<<"$output")" "f=2"
	has "$(warnings)" "lost 300 records"
}

@test "the plugin reports a cut file too" {
	fresh_copy
	truncate -s -20 "$records"
	both --watch malloc
	has "$(warnings)" "cut short at byte"
}

@test "what is not a recording, or not one that we can read, is refused by name" {
	mkdir empty
	run -2 "$CALLBLAME" empty
	has "$output" "not a uftrace recording"
	run -2 "$CALLBLAME"
	has "$output" "no uftrace.data or perf.data here"
	fresh_copy
	printf '\5' | dd of=uftrace.data/info bs=1 seek=8 conv=notrunc status=none
	run -2 "$CALLBLAME"
	has "$output" "data version 5"
}

@test "a full disk leaves the old output as it was" {
	needs_root "mounts a small file system"
	seq -f 'main;f%g 1' 5000 >stacks
	mkdir small
	# shellcheck disable=SC2016 # for the inner shell
	run -0 unshare --mount sh -c 'mount -t tmpfs -o size=16k none small && echo old >small/out
		"$0" folded -o small/out stacks; echo "status $?"; cat small/out; ls -A small' "$CALLBLAME"
	same "$output" $'callblame: cannot write small/out: No space left on device\nstatus 2\nold\nout'
}

@test "so does a limit on file size" {
	seq -f 'main;f%g 1' 5000 >stacks
	echo old >out
	run -2 prlimit --fsize=4096 "$CALLBLAME" folded -o out stacks
	same "$(cat out) $(ls -A)" $'old out\nstacks'
}

@test "Ctrl-C while reading leaves the old output as it was" {
	echo old >out
	mkfifo input
	env --default-signal=INT "$CALLBLAME" -o out input 3>&- &
	exec 5>input
	echo 'main;malloc 1' >&5
	kill -INT $!
	local status=0
	wait $! || status=$?
	exec 5>&-
	same "$status $(cat out) $(ls -A)" $'130 old input\nout'
}

# bats test_tags=once
@test "Ctrl-C under uftrace gives tables that say that they are partial" {
	record "$BATS_FILE_TMPDIR/flow" threads
	cat >interrupting.py <<EOF
import os, runpy, signal
globals().update((k, v) for k, v in runpy.run_path("$LOADER").items() if k.startswith("uftrace_"))
enter, seen = uftrace_entry, []
def uftrace_entry(context):
    enter(context)
    seen.append(1)
    if len(seen) == 1000:
        os.kill(os.getpid(), signal.SIGINT)
EOF
	LOADER=interrupting.py run -2 --separate-stderr plugin --watch watched --format json
	has "$(warnings)" "interrupted: the result is partial"
	(($(total watched <<<"$output") < 1000))
}

# bats test_tags=once
@test "input past a limit is refused within a cap on memory and time" {
	capped() {
		prlimit --as=$((512 << 20)) --cpu=20 "$CALLBLAME" -
	}
	run -2 capped < <(tr '\0' a </dev/zero)
	has "$output" "longer than 1 MiB"
	run -2 capped < <(yes 'a.B.c(B.java:1)')
	has "$output" "65536"
}
