#!/usr/bin/env bats
# peak, leaked and temporary from uftrace's records and from probes, held against `run`'s.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # `run` sets output, $retval is perf's, and each test has its own WATCH

load common

POOL='pool=get@arg2, pool=get_zeroed@arg2, pool=get_large@arg1, pool=get_far@arg8, pool=put@free2'
WATCH="allocations, $POOL, inner=get_inner@arg2@free0"

# They are built without -pg, whose own buffer would be a part of `run`'s peak.
setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile lifetimes lifetimes.c -O0 -g -fno-builtin -finstrument-functions -Wl,-z,now
	compile pools pools.c -O0 -g -fpatchable-function-entry=5
	compile holders holders.c -O0 -g -fno-builtin -finstrument-functions
	compile thrown thrown.cc -O1 -g
}

setup() {
	start_test
	cp "$BATS_FILE_TMPDIR"/{lifetimes,pools,holders,thrown} .
	export HOME=$PWD CALLBLAME_FORMAT=json CALLBLAME_TOP=0 CALLBLAME_WATCH=allocations
}

# blocks <JSON: every row of every table, as NAME=CALLS/BYTES/PEAK/LEAKED/TEMPORARY.
blocks() {
	jq -r '[.tables[] | select((.title | test("wrappers|mappings") | not) and .rows != [])
		| .title + ": " + (.rows | sort_by(.name)
		| map("\(.name)=\(.calls)/\(.bytes)/\(.peak)/\(.leaked)/\(.temporary)") | join(" "))] | sort[]'
}

plugin() {
	uftrace script --no-pager -S "$LOADER" "$@"
}

dlfilter() {
	perf script --dlfilter "$PLUGIN" "$@"
}

traces_agree() {
	local expected
	expected=$("$CALLBLAME" run -- "$@" | blocks)
	lacks "$expected" null
	uftrace record -a ${PATCH:+-P .} "$@" >/dev/null
	agree "$("$CALLBLAME" uftrace.data | blocks)" "$expected"
	agree "$(plugin | blocks)" "$expected"
}

probes_agree() {
	local expected
	expected=$("$CALLBLAME" run -- "$@" | blocks)
	lacks "$expected" null
	agree "$("$CALLBLAME" run --perf -- "$@" | blocks)" "$expected"
	bash -c "$("$CALLBLAME" run --perf --dry-run -- "$@")" >/dev/null
	agree "$("$CALLBLAME" perf.data | blocks)" "$expected"
	agree "$(dlfilter | blocks)" "$expected"
	cp perf.data repeated
	python3 "$BATS_TEST_DIRNAME/repeat_records.py" repeated
	agree "$("$CALLBLAME" repeated | blocks)" "$expected"
}

@test "a trace gives run's numbers, in the reader and in the plugin" {
	traces_agree ./lifetimes reallocs
	traces_agree ./lifetimes inherits
	traces_agree ./holders 50
	agree "$("$CALLBLAME" timeline | jq '.tables[0].rows | [(map(.live) | max), last.live]' -c)" '[5000,1500]'
	echo leak:drip >leaks.supp
	same "$(plugin -- --suppress leaks.supp | total allocations leaked)" 1000
}

# notes_forks COMMAND...: each reports on what `record_it PROGRAM...` recorded last.
notes_forks() {
	record_it ./lifetimes inherits >/dev/null
	for host; do has "$($host 2>&1)" "a forked child's peak leaves out the blocks that it inherited"; done
	record_it bash -c './holders; :' >/dev/null
	for host; do lacks "$($host 2>&1)" inherited; done
}

@test "a trace notes that a forked child's peak leaves out what it inherited, unless it made an exec" {
	record_it() { uftrace record --force -a "$@"; }
	notes_forks "$CALLBLAME" plugin
}

@test "so do probes" {
	needs_root probes
	keep_to_one_cpu
	record_it() { bash -c "$("$CALLBLAME" run --perf --dry-run -- "$@")"; }
	notes_forks "$CALLBLAME" dlfilter
	has "$("$CALLBLAME" run --perf ./lifetimes inherits 2>&1)" "that it inherited"
	lacks "$("$CALLBLAME" run --perf ./holders 2>&1)" inherited
}

@test "a trace's threads are merged by time, and the documented recipe is enough" {
	local recipe
	recipe=$(sed -n '/^    uftrace record -A/,/prog$/p' "$ROOT/docs/uftrace.md")
	eval "${recipe/.\/prog/./lifetimes other_threads}"
	run -0 --separate-stderr "$CALLBLAME"
	same "$(blocks <<<"$output")" "allocations: first=50000/5000000/5000000/1000/0 second=50000/10000000/10000000/0/0"
	has "$stderr" "uftrace does not see a block being freed inside"
}

@test "a trace that cannot tell leaves the values blank, and says how to record them" {
	uftrace record -A 'malloc@arg1' -R 'malloc@retval' ./holders
	same "$("$CALLBLAME" | total allocations leaked)" null
	run -2 "$CALLBLAME" --value peak
	has "$output" "the trace lacks the arguments or the result of free"
	uftrace record ./holders
	run -2 "$CALLBLAME" --value leaked
	has "$output" 'uftrace record -a'
	uftrace record -a ./lifetimes peaks
	run -2 "$CALLBLAME" --value leaked
	has "$output" "the block that posix_memalign stores"
	uftrace record -a ./holders
	same "$(plugin -N free | total allocations leaked)" null
	truncate -s -24 uftrace.data/[0-9]*.dat
	same "$("$CALLBLAME" | total allocations leaked)" null
}

@test "probes give run's numbers: live, in the reader and in the dlfilter" {
	needs_root probes
	keep_to_one_cpu
	probes_agree ./lifetimes peaks
	probes_agree ./lifetimes reallocs
	probes_agree ./lifetimes inherits
	same "$(dlfilter --tid "$(perf script -F tid | awk 'NR == 1 { print $1 }')" | total allocations leaked)" null
	same "$(perf script | "$CALLBLAME" - | jq -c '[.tables[].totals.calls]')" '[5]'
	run -0 bash -c "$("$CALLBLAME" run --perf --dry-run ./holders |
		sed "/^perf record/{s/-o perf.data/-o -/; s,$, | perf script -i - --dlfilter $PLUGIN,}")"
	has "$output" '"totals": {"calls": 5, "bytes": 5024}'
	has "$output" "record to a file"
}

@test "an exec ends a heap, and a static program has one" {
	needs_root probes
	probes_agree env ./holders 50
	compile static holders.c -O0 -g -fno-builtin -static
	run -0 --separate-stderr "$CALLBLAME" run --perf -- ./static 50
	has "$(blocks <<<"$output")" "batch=1/4000/4000/0/0"
	has "$(blocks <<<"$output")" "drip=50/500/0/500/0 keep=1/1000/1000/1000/0"
	same "$(total allocations leaked <<<"$output")" 1500
	COMPILER=musl-gcc compile static lifetimes.c -O1 -g -fno-builtin -static
	same "$("$CALLBLAME" run --perf -- ./static peaks | blocks)" \
		"allocations: aligned=1/900/0/0/1 first=2/1050/1000/50/0 second=1/300/300/0/0"
}

@test "probes leave exceptions and longjmp alone, and later blocks are still followed" {
	needs_root probes
	run -0 --separate-stderr "$CALLBLAME" run --perf -- ./thrown
	has "$(blocks <<<"$output")" "drops=2/10000/5000/0/2 keeps=2/600/600/600/0"
}

@test "the exception that operator new throws is part of its call, under any allocator" {
	needs_root probes
	for library in stdc++ jemalloc tcmalloc_minimal; do
		compile "$library" thrown.cc -O2 -g -Wl,--no-as-needed "-l$library"
		run -0 --separate-stderr "$CALLBLAME" run --perf --format json --focus refused -- "./$library"
		same "$(total allocations calls <<<"$output")" 2
	done
}

@test "return probes of the user's own serve too, but not without the frees" {
	needs_root probes
	local group=cbtest_$BASHPID libc
	libc=$(realpath "$(gcc -print-file-name=libc.so.6)")
	perf probe -q -f -x "$libc" -a "$group:get=malloc caller=\$stack0:u64 size=%di:u64 frame=%sp:u64" \
		-a "$group:got=malloc%return result=\$retval:u64 frame=%sp:u64" \
		-a "$group:put=free block=%di:u64 frame=%sp:u64"
	perf record -q --no-bpf-event -g -e "$group:*" ./holders 50 || true
	perf record -q --no-bpf-event -g -e "$group:g*" -o half.data ./holders 50 || true
	perf probe -q -d "$group:*"
	agree "$("$CALLBLAME" perf.data | blocks)" "$("$CALLBLAME" run ./holders 50 | blocks)"
	run -2 "$CALLBLAME" --value leaked half.data
	has "$output" 'callblame run --perf --dry-run'
}

@test "a focus has its own peak on every route" {
	export CALLBLAME_EXCLUDE=batch
	traces_agree ./holders 50
	same "$("$CALLBLAME" | total allocations peak)" 1500
	same "$("$CALLBLAME" timeline | jq '.tables[0].rows | map(.live) | max')" 1500
	needs_root probes
	probes_agree ./holders 50
}

@test "pools have run's lifetimes in a trace" {
	export CALLBLAME_WATCH=$WATCH PATCH=yes
	traces_agree ./pools frees
	traces_agree ./pools containers
	traces_agree ./pools reuses
	uftrace record -a -P . ./pools nests
	same "$("$CALLBLAME" | blocks)" $'inner: nests=2/70/40/40/0\npool: first=1/100/0/100/0 nests=2/4009/4000/9/1'
}

@test "pools have run's lifetimes under probes" {
	needs_root probes
	export CALLBLAME_WATCH=$WATCH
	compile pools pools.c -O2 -g
	for mode in frees containers reuses nests; do
		probes_agree ./pools $mode
	done
}

@test "@argN is the source's argument, with the width of its type" {
	compile places places.cc -O1 -g -pg -Wno-cast-function-type
	export CALLBLAME_WATCH='after_double@arg2, after_pair@arg2, after_large@arg2, returns_large@arg2, narrow@arg2'
	uftrace record -a ./places
	same "$("$CALLBLAME" | jq -c '[.tables[].totals.bytes]')" '[10,20,30,40,50]'
	same "$(plugin | jq -c '[.tables[].totals.bytes]')" '[10,20,30,40,50]'
	needs_root probes
	same "$("$CALLBLAME" run --perf ./places | jq -c '[.tables[].totals.bytes]')" '[10,20,30,40,50]'
}

@test "deferred chains are joined to their samples, and their callers recovered" {
	needs_root "recording with perf"
	compile defer.so defer_chains.c -shared -fPIC
	gcc -O1 -g -fno-omit-frame-pointer -o spins -xc - <<<'volatile long sum;
		__attribute__((noipa)) void leaf(void) { for (long i = 0; i < 50000000; i++) sum += i; }
		__attribute__((noipa)) void middle(void) { leaf(); sum++; }
		int main(void) { middle(); return 0; }'
	LD_PRELOAD=./defer.so perf record -q --no-bpf-event -B -N -e cpu-clock -g ./spins || {
		echo "# SKIPPED, needs Linux 6.19: deferred chains" >&3
		skip "needs Linux 6.19"
	}
	[[ $("$CALLBLAME" --watch leaf perf.data | rows leaf samples) =~ ^middle=[0-9]+$ ]]
}
