# The plugin as a dlfilter, and `callblame perf.data`.
# shellcheck disable=SC2154,SC2016 # bats sets stderr, and sh expands its own script

load common
load perf

setup_file() {
	compile "$BATS_FILE_TMPDIR/callers" perf_callers.c -O0 -g
	compile "$BATS_FILE_TMPDIR/busy" perf_busy.c -O0 -g
}

record_mallocs() {
	probe "$LIBC" "malloc $CALLER"
	record_probes "$@" "$BATS_FILE_TMPDIR/callers"
}

record_busy() {
	record "$@" "$BATS_FILE_TMPDIR/busy"
}

MALLOCS="direct=7 by_pointer=5 helper=3 wrapper=2"

@test "perf lists the dlfilter" {
	cp "$PLUGIN" .
	has "$(perf script --list-dlfilters | grep callblame.so)" "which of your functions"
	has "$(perf script -v --list-dlfilters)" "--dlarg"
}

@test "settings come from the file, the environment and --dlarg, and apply once" {
	record_mallocs -g
	printf 'CALLBLAME_WATCH=m=malloc\nCALLBLAME_TOP=1\nCALLBLAME_OUTPUT=out.json\n' >callblame.env
	export CALLBLAME_FORMAT=json CALLBLAME_EXCLUDE=direct
	same "$(perf script --dlfilter "$PLUGIN" --dlarg top=2)" ""
	same "$(rows m <out.json)" "by_pointer=5 helper=3"
	same "$("$CALLBLAME" --exclude helper)" ""
	same "$(rows m <out.json)" "direct=7"
	same "$(total m <out.json)" 14
}

@test "a bad setting or a failed write is a non-zero status" {
	record_mallocs -g
	run -2 --separate-stderr dlfilter tpo=3
	has "$stderr" "did you mean top"
	same "$output" ""
	run -2 --separate-stderr dlfilter output=/dev/full
	has "$stderr" "No space left"
}

@test "perf's own filters apply" {
	cp "$BATS_FILE_TMPDIR/callers" one
	cp one two
	probe "$LIBC" "malloc $CALLER"
	record_probes -g sh -c './one; ./two; ./two'
	same "$(perf script --comms two --dlfilter "$PLUGIN" --dlarg format=json | row malloc direct)" 14
	same "$("$CALLBLAME" --by process --format json | row malloc direct | xargs)" "7 7 7"
}

@test "a thinned probe counts its period" {
	keep_to_one_cpu
	record_mallocs -g -c 4 --no-period
	same "$(dlfilter | total malloc)" "$(($(perf script -G -F event | wc -l) * 4))"
}

@test "a record that perf wrote twice counts once" {
	local before recorded text
	probe "$LIBC" "malloc $CALLER"
	# On one CPU the records are in order, so the probe's hits are among those that are repeated.
	record -g -m 8M -e "$GROUP:*" -e cpu-clock/period=200000/ taskset -c "$(awk '{ print $39 }' /proc/self/stat)" sh -c '"$1"; "$2"; "$2"; "$2"' - "$BATS_FILE_TMPDIR"/{busy,callers}
	before=$("$CALLBLAME" top --top 0 --format json)
	recorded=$(perf script -G -F event | sort | uniq -c)
	text=$(perf script --ns | "$CALLBLAME" top --event "$GROUP" --top 0 --format json -)
	python3 "$BATS_TEST_DIRNAME/repeat_records.py" perf.data
	# perf itself now counts more of both events.
	same "$(perf script -G -F event 2>/dev/null | sort | uniq -c | grep -cvxF "$recorded")" 2
	same "$("$CALLBLAME" top --top 0 --format json)" "$before"
	same "$(perf script --ns | "$CALLBLAME" top --event "$GROUP" --top 0 --format json -)" "$text"
	same "$(dlfilter event="$GROUP" | row malloc direct)" 21
}

@test "a file that is large enough for a second thread gives the dlfilter's stacks" {
	record -g -m 16M -e minor-faults -c 1 sh -c 'for _ in $(seq 100); do "$0" pages; done' "$BATS_FILE_TMPDIR/busy"
	(($(stat -c %s perf.data) > 3 << 20))
	same "$("$CALLBLAME" top --format json | row top write_pages self)" 30000
	routes_agree perf.data
	rm perf.data
}

@test "without -g, reports that need stacks fail with the command that works" {
	record_busy -e cpu-clock
	run -2 --separate-stderr dlfilter
	has "$stderr" "perf record -g"
	run -2 --separate-stderr "$CALLBLAME" tree
	has "$stderr" "perf.data: cpu-clock was recorded without stacks"
	has "$("$CALLBLAME" top)" spin
}

@test "an event without stacks is left out, and the others are kept apart" {
	record_busy -e cpu-clock/call-graph=fp/ -e task-clock/call-graph=fp/ -e minor-faults
	run -0 --separate-stderr dlfilter watch=spin
	same "$(jq -r '[.tables[].event | split("/")[0]] | sort | join(" ")' <<<"$output")" \
		"cpu-clock task-clock"
	has "$stderr" "minor-faults is left out"
}

@test "DWARF stacks are unwound on both routes, and regain a tail call" {
	probe "$LIBC" malloc
	record_probes --call-graph dwarf "$BATS_FILE_TMPDIR/callers"
	same "$(dlfilter | rows malloc)" "$MALLOCS"
	same "$("$CALLBLAME" --format json | rows malloc)" "$MALLOCS"
}

@test "a recording reads alike from a file, a pipe and gzip, however perf wrote it" {
	record_mallocs -g
	gzip -k perf.data
	record_probes -g -z -o packed.data "$BATS_FILE_TMPDIR/callers"
	record_probes -g -o - "$BATS_FILE_TMPDIR/callers" >stream.data
	record_probes -g --threads -o folder.data "$BATS_FILE_TMPDIR/callers"
	same "$("$CALLBLAME" --format json folder.data | rows malloc)" "$MALLOCS"
	same "$(perf script -i - --dlfilter "$PLUGIN" --dlarg format=json < <(cat stream.data) |
		rows malloc)" "$MALLOCS"
	perf probe -q -d "$GROUP:*"
	local file
	for file in perf.data perf.data.gz packed.data stream.data; do
		same "$("$CALLBLAME" --format json $file | rows malloc)" "$MALLOCS"
		same "$("$CALLBLAME" --format json - < <(cat $file) | rows malloc)" "$MALLOCS"
	done
	same "$("$CALLBLAME" --format json perf.data stream.data | total malloc)" 34
}

# bats test_tags=once
@test "a file system that gives short reads, as 9p does, changes nothing" {
	cc -shared -fPIC -o short.so -xc - <<<'#include <sys/syscall.h>
		long syscall(long, ...);
		long pread(int fd, void *to, unsigned long size, long at)
		{ return syscall(SYS_pread64, fd, to, size < 5000 ? size : 5000, at); }'
	record_busy --call-graph dwarf -e cpu-clock:u -c 500000 -m 16M
	(($(stat -c %s perf.data) > 1 << 20))
	same "$(LD_PRELOAD=$PWD/short.so "$CALLBLAME" folded perf.data)" "$("$CALLBLAME" folded perf.data)"
}

@test "lost samples are reported on both routes" {
	probe "$LIBC" malloc
	# The program stops perf for a while, and fills the buffer meanwhile.
	# shellcheck disable=SC2016 # for the inner shell
	record_probes -g -m 1 sh -c 'kill -STOP $PPID; for i in 1 2 3 4 5 6 7 8 9; do "$0"; done
		kill -CONT $PPID' "$BATS_FILE_TMPDIR/callers"
	has "$(dlfilter | jq -r '.warnings[]')" "perf lost"
	same "$("$CALLBLAME" --format json | jq -r '.warnings[]' | grep -ci lost)" 1
}

@test "stacks that the kernel cut are reported" {
	record -g -e cpu-clock/max-stack=2/ "$BATS_FILE_TMPDIR/busy"
	has "$(dlfilter report=top | jq -r '.warnings[]')" "lack their outermost frames"
}

@test "a program with no frame pointers gets no wrong name, and a hint" {
	probe "$LIBC" malloc
	record_probes -m 4M -g "$(json_program -O2)" "$JSON_FILE" >/dev/null
	run -0 --separate-stderr dlfilter
	agree "$(row malloc '[unknown]' <<<"$output")" "$(total malloc <<<"$output")"
	has "$stderr" "-fno-omit-frame-pointer"
}

@test "a cut recording is an error or says so" {
	record_busy -g -e cpu-clock
	local size length
	size=$(stat -c %s perf.data)
	for length in 8 50 200 $((size / 2)) $((size - 1000)) $((size - 1)); do
		head -c $length perf.data >short
		run --separate-stderr "$CALLBLAME" top short
		has "0 2" "$status"
		has "$stderr" "cut short"
	done
	has "$output" spin
}

@test "Ctrl-C gives a result that says it is partial" {
	record -g -e cpu-clock:u -c 20000 -m 8 -o - "$(json_program -O0)" "$JSON_FILE" 100 >stream.data
	mkfifo pipe
	env --default-signal=INT perf script -i - --dlfilter "$PLUGIN" --dlarg report=top \
		<pipe >out 2>err 3>&- &
	local perf=$! status=0 half=$(($(stat -c %s stream.data) / 2))
	# The pipe holds far less than this, so perf is well into the samples when it is written.
	{
		head -c $half stream.data
		kill -INT $perf
		tail -c +$((half + 1)) stream.data || true
	} >pipe
	wait $perf || status=$?
	same $status 2
	has "$(<err)" "the result is partial"
	has "$(<out)" nlohmann
}

@test "reading needs no perf, nor a recording of one's own" {
	record_mallocs -g -o other
	chown nobody other
	same "$(PATH=/nowhere "$CALLBLAME" --format json other | rows malloc)" "$MALLOCS"
}

@test "what only perf can decode goes through perf script" {
	# No machine that runs the tests need have Intel PT, but DWARF stacks can be another CPU's.
	record_busy --call-graph dwarf,512 -e cpu-clock:u -F 200 -o dwarf
	sed 's/x86_64\x00\x00/s390x\x00\x00\x00/' dwarf >foreign
	run -2 --separate-stderr env PATH=/nowhere "$CALLBLAME" top foreign
	has "$stderr" "only perf can decode the DWARF stacks of this processor"
	has "$stderr" linux-perf
	run -2 --separate-stderr "$CALLBLAME" top - <foreign
	has "$stderr" "pipe \`perf script\` into callblame"
	agree "$("$CALLBLAME" top --format json foreign | jq .tables[0].totals.samples)" \
		"$(perf script -i dwarf -G -F event | wc -l)"
}

@test "damage in the middle keeps what came before, and is named by its byte" {
	record_busy -g -e cpu-clock:u -o whole
	local at
	at=$(perf script -i whole -D 2>/dev/null | awk '/PERF_RECORD_SAMPLE/ && ++seen == 10 { print $2 }')
	head -c 8 /dev/zero | dd of=whole bs=1 seek=$((at)) conv=notrunc status=none
	run -0 --separate-stderr "$CALLBLAME" top whole
	has "$stderr" "warning: whole is damaged at byte $((at))"
	has "$output" spin
}

@test "a recording whose perf was killed gives its samples, and says that it is cut" {
	record_busy -g -e cpu-clock:u -o whole
	local start size
	read -r start size < <(od -An -tu8 -j40 -N16 whole)
	head -c $((start + size)) whole >killed
	head -c 8 /dev/zero | dd of=killed bs=1 seek=48 conv=notrunc status=none
	run -0 --separate-stderr "$CALLBLAME" folded killed
	agree "$output" "$("$CALLBLAME" folded whole)"
	has "$stderr" "cut short"
}

@test "kernel, vDSO and JIT frames have names, and DWARF stacks go on through them" {
	compile program perf_fileless.c -O0
	local stacks
	for stacks in fp dwarf,1024; do
		record --call-graph $stacks -e cpu-clock -F 2000 -o ${stacks%,*}.data ./program >>maps
		run -0 --separate-stderr "$CALLBLAME" folded ${stacks%,*}.data
		has "$output" "main;in_jit;made at run time "
		grep -qE 'main;in_vdso;clock_gettime;(clock_gettime|.vdso.\+0x)' <<<"$output"
		grep -qE 'main;in_kernel;.*;do_syscall_64' <<<"$output"
	done
}

@test "the kernel has perf report's share with build ids in the mappings, and with no chains of its own" {
	keep_to_one_cpu
	compile program perf_fileless.c -O0
	local flag
	for flag in --buildid-mmap --user-callchains; do
		record -g $flag -e cpu-clock -F 2000 ./program >>maps
		routes_agree perf.data
		agree "$("$CALLBLAME" libs --format json | jq '.tables[0].rows[] | select(.name == "[kernel.kallsyms]") | .self')" \
			"$(perf report --stdio --no-children -g none -n --sort dso 2>/dev/null | awk '/kernel.kallsyms/ { print $2 }')"
	done
}

@test "a JIT's functions have their names after perf inject" {
	record -k mono -e cpu-clock -o raw node --perf-prof -e 'function spin(n) { return n < 2 ? n : spin(n - 1) + spin(n - 2) } spin(36)'
	perf inject --jit -i raw -o injected
	run -0 --separate-stderr "$CALLBLAME" top --format json injected
	has "$(jq -r '.tables[0].rows[0].name' <<<"$output")" spin
	same "$stderr" ""
}

@test "the kernel's allocations have their bytes" {
	keep_to_one_cpu
	record -g -e kmem:kmalloc "$BATS_FILE_TMPDIR/callers"
	agree "$("$CALLBLAME" --format json | jq -r '.tables[0].totals | "\(.calls) \(.bytes)"')" \
		"$(perf script -G -F trace | grep -o 'bytes_req=[0-9]*' | awk -F = '{ sum += $2 } END { print NR, sum }')"
}

@test "a program that was rebuilt is named from perf's cache, or not at all" {
	compile program perf_callers.c -O0
	probe "$LIBC" "malloc $CALLER"
	record_probes -g --buildid-all -o with_ids ./program
	record_probes -g -o without ./program
	compile program perf_callers.c -O0 -Wl,--build-id=none
	record_probes -g --buildid-all -o has_none ./program
	sleep 0.02 # files have a coarse clock
	compile program perf_busy.c -O0 -Wl,--build-id=none
	same "$("$CALLBLAME" --format json with_ids | rows malloc)" "$MALLOCS"
	local recording
	for recording in with_ids without has_none; do
		HOME=/nowhere run -0 --separate-stderr "$CALLBLAME" --format json $recording
		same "$(rows malloc <<<"$output")" "[unknown]=17"
		has "$stderr" "$PWD/program is missing or is another build"
		HOME=/nowhere routes_agree $recording
	done
}

# by_perf_report FILE: "SELF TOTAL NAME" for each named function. Every sample has one period, so
# a total's percentage gives its count.
by_perf_report() {
	perf report -i "$1" --stdio --quiet --children -g none --no-inline --no-demangle -t '|' \
		-F overhead_children,sample,dso,sym 2>/dev/null |
		awk -F '|' -v all="$(perf script -i "$1" -G -F event | wc -l)" 'NF > 3 && $4 !~ / 0x?[0-9a-f]* *$/ {
			split($4, symbol, " ")
			printf "%d %.0f %s\n", $2, $1 * all / 100, symbol[2]
		}' | sort
}

by_top() {
	"$CALLBLAME" top "$1" --no-recover --names full --top 0 --format json |
		jq -r '.tables[0].rows[] | select(.name != "[unknown]") | "\(.self) \(.total) \(.name)"' | sort
}

@test "top equals perf report, with recovery off" {
	keep_to_one_cpu
	record_busy -g -e cpu-clock:u -c 1000000
	local ours=' (main|heavy|spin|recurse)$'
	same "$(by_top perf.data | grep -cE "$ours")" 3
	agree "$(by_top perf.data | grep -E "$ours")" "$(by_perf_report perf.data | grep -E "$ours")"
}

@test "top equals perf report on DWARF stacks" {
	keep_to_one_cpu
	record --call-graph dwarf,16384 -e cpu-clock:u -c 1000000 -m 16M "$(json_program -O0)" "$JSON_FILE" 20 >/dev/null
	agree "$(by_top perf.data | grep nlohmann | cut -d ' ' -f 1,2)" \
		"$(by_perf_report perf.data | grep nlohmann | cut -d ' ' -f 1,2)"
}

@test "top equals perf report on a C++ program too" {
	keep_to_one_cpu
	record -g -e cpu-clock:u -c 100000 "$(json_program -O0)" "$JSON_FILE" 10 >/dev/null
	by_top perf.data | grep nlohmann | cut -d ' ' -f 1,2 >ours
	by_perf_report perf.data | grep nlohmann | cut -d ' ' -f 1,2 >perfs
	(($(wc -l <ours) > 50))
	diff ours perfs
}
