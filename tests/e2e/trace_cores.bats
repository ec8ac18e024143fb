#!/usr/bin/env bats
# Several cores share one thread's records, and must get what one core gets.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common
load uftrace

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile long_trace long_trace.c -pg -O0
}

VALUES=(-A 'watched@arg1/s,arg2/i32' -A descend@arg1/i32 -R watched@retval/i32)

long_trace() {
	record -b 4m "${@:2}" "$BATS_FILE_TMPDIR/long_trace" "$1"
	records=$(find uftrace.data -name '[0-9]*.dat' -size +8M)
	REPORTS=(--watch watched@arg2 --report 'callers,tree' --depth 9 --top 0 --format json)
	[[ $* != *arg2* ]] || REPORTS+=(--report sizes)
}

# Leaves the report and the messages in $output.
as_on_one_core() {
	(($(nproc) > 1)) || skip "needs two cores"
	local core alone
	core=$(taskset -pc $$ | grep -o '[0-9]*$')
	run -0 taskset -c "$core" "$CALLBLAME" "${REPORTS[@]}"
	alone=$output
	run -0 "$CALLBLAME" "${REPORTS[@]}"
	same "$output" "$alone"
}

# Without -f, strace sees the main thread alone. What that did not read, a scout counted. Whether a
# part with a fork in it can be adopted depends on timing, so this tries again.
scouts_counted() {
	local walked
	for _ in {1..20}; do
		# LeakSanitizer cannot run under ptrace.
		ASAN_OPTIONS=detect_leaks=0 strace -o reads -P "$PWD/$records" -e trace=pread64 \
			"$CALLBLAME" "${REPORTS[@]}" >/dev/null
		walked=$(awk '/^pread64/ { sum += $NF } END { print sum }' reads)
		((walked == 0 || walked >= $(stat -c %s "$records"))) || return 0
	done
	fail 'the main thread read all %s bytes' "$walked"
}

callers_are() {
	as_on_one_core
	scouts_counted
	run -0 --separate-stderr "$CALLBLAME" --watch watched@arg2 --format json
	same "$(rows watched <<<"$output")" "$1"
	same "$(warnings)" ""
}

@test "plain calls" {
	long_trace none
	callers_are "descend=80000 turn=4"
}

@test "strings, sizes and return values" {
	long_trace none "${VALUES[@]}"
	callers_are "descend=80000 turn=4"
	same "$(rows watched bytes <<<"$output")" "descend=760000 turn=4"
}

@test "blocks that are freed in another core's part" {
	long_trace heap -A malloc@arg1 -R malloc@retval -A free@arg1
	REPORTS=(--watch allocations --report 'callers,timeline' --format json)
	as_on_one_core
	scouts_counted
	run -0 --separate-stderr "$CALLBLAME" "${REPORTS[@]}"
	same "$(jq -c '.tables[0].rows | map([.name, .calls, .bytes, .peak, .leaked])' <<<"$output")" \
		'[["stretch",80000,840000,39,20]]'
}

@test "a fork, a longjmp or an event in another core's part" {
	long_trace fork
	callers_are "descend=80000 in_child=4 turn=4"
	long_trace jump "${VALUES[@]}"
	callers_are "descend=80000 turn=4"
	long_trace none -T turn@read=proc/statm
	callers_are "descend=80000 turn=4"
}

@test "damage or a cut in another core's part is named by its byte" {
	long_trace none
	local size
	size=$(stat -c %s "$records")
	truncate -s -5 "$records"
	as_on_one_core
	has "$output" "cut short at byte $((size - 16))"
	for sixteenth in 15 8 7 1; do
		local index=$((size * sixteenth / 256))
		head -c 16 /dev/zero | dd of="$records" bs=16 seek=$index conv=notrunc status=none
		as_on_one_core
		has "$output" "damaged at byte $((index * 16))"
	done
}
