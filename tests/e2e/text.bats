#!/usr/bin/env bats
# Stacks as text, from the real perf and jstack where they can be had.
# shellcheck disable=SC2154 # bats's `run` sets stderr

load common

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	# Keeps copies of the test programs out of ~/.debug.
	export HOME=$BATS_FILE_TMPDIR
	compile probed probed.c -O0 -g
	# With --show-round-events perf does not sort, so one CPU's samples could precede another's mmaps.
	(
		keep_to_one_cpu
		perf record -q -e cpu-clock -c 200000 -g -o stacks.data ./probed
		perf record -q -e cpu-clock -c 200000 -o flat.data ./probed
	)
}

teardown() {
	[[ -z ${group:-} ]] || perf probe -q -d "$group:*"
}

# probe ARGUMENTS PERF-RECORD-OPTION...: records the sample program's calls of malloc.
probe() {
	needs_root "perf probe"
	keep_to_one_cpu
	local libc
	libc=$(ldd "$BATS_FILE_TMPDIR/probed" | awk '/libc\.so/ { print $3 }')
	group=text_test_$$
	perf probe -q -f -x "$libc" -a "$group:malloc=malloc $1"
	shift
	perf record -q -e "$group:*" -o perf.data "$@" "$BATS_FILE_TMPDIR/probed"
}

# sum PATTERN <FOLDED: the samples in the stacks that match.
sum() {
	awk -v pattern="$1" '$0 ~ pattern { sum += $NF } END { print sum + 0 }'
}

# Recovery needs the files, which only some choices of fields name.
as_printed() {
	"$CALLBLAME" folded --no-recover -
}

@test "every choice of perf's fields gives the same stacks" {
	local data fields expected
	for data in "$BATS_FILE_TMPDIR"/{stacks,flat}.data; do
		expected=$(perf script -i "$data" | as_printed)
		agree "$(sum . <<<"$expected")" "$(perf script -i "$data" -F tid | wc -l)"
		agree "$(sum '(^|;)spin [0-9]' <<<"$expected")" \
			"$(perf script -i "$data" -G -F ip,sym | grep -c ' spin$')"
		for fields in ip,sym comm,ip,sym event,ip,sym,dso tid,time,ip,sym,symoff \
			comm,period,ip,sym comm,pid,tid,ip,sym,dso comm,tid,period,event,ip,sym +misc,+pid; do
			agree "$(perf script -i "$data" -F "$fields" | as_printed)" "$expected"
		done
		agree "$(perf script -i "$data" --header --show-task-events --show-mmap-events \
			--show-round-events | as_printed)" "$expected"
	done
}

@test "data addresses and registers are not frames" {
	local graph fields expected
	for graph in '' -g; do
		perf record -q $graph -e minor-faults -c 1 -d -W --user-regs=ax,sp "$BATS_FILE_TMPDIR/probed"
		expected=$(perf script | as_printed)
		for fields in +addr +addr,+data_src,+weight +uregs +uregs,-dso; do
			agree "$(perf script -F "$fields" | as_printed)" "$expected"
		done
	done
}

@test "source lines are not frames" {
	perf script -i "$BATS_FILE_TMPDIR/stacks.data" --dsos probed >plain.txt
	perf script -i "$BATS_FILE_TMPDIR/stacks.data" --dsos probed -F +srcline >lines.txt
	has "$(<lines.txt)" probed.c:
	run -0 --separate-stderr "$CALLBLAME" folded lines.txt
	has "$output" "spin "
	same "$output" "$("$CALLBLAME" folded plain.txt)"
	has "$("$CALLBLAME" top --format json lines.txt | jq -r '.tables[0].rows[0].file')" probed.c

	local data
	for data in "$BATS_FILE_TMPDIR"/{stacks,flat}.data; do
		perf script -i "$data" -F +srccode >code.txt
		has "$(<code.txt)" $'\n|'
		agree "$("$CALLBLAME" folded code.txt)" "$(perf script -i "$data" | "$CALLBLAME" folded -)"
	done
}

# spin_callers <TEXT
spin_callers() {
	"$CALLBLAME" --watch spin --format json - | jq -r '(.tables[0].rows | map(.name) | join(" ")), .warnings[]'
}

@test "a sample in a frameless function blames its true caller" {
	compile busy perf_busy.c -O0 -g
	perf record -q --no-bpf-event -e cpu-clock:u -F 2000 -g ./busy
	local fields
	for fields in +pid ip,sym,dso ip,sym,symoff,dso; do
		same "$(perf script -S spin -F "$fields" | spin_callers)" heavy
	done
	agree "$(perf script | "$CALLBLAME" folded --value samples - | grep -E ';main;(heavy|recurse)')" \
		"$("$CALLBLAME" folded --value samples perf.data | grep -E ';main;(heavy|recurse)')"
	# Some versions of perf print addresses in the process.
	perf script -S spin | sed -E "s|^\t +([0-9a-f]{4}) (.*/busy\\))|\t    55aa1234\\1 \\2|" >absolute.txt
	has "$(<absolute.txt)" 55aa1234
	same "$(spin_callers <absolute.txt)" heavy
	same "$(perf script -S spin | CALLBLAME_RECOVER=no spin_callers)" main
}

@test "an unwound stack gets no frame added" {
	compile busy perf_busy.c -O0 -g
	perf record -q --no-bpf-event -e cpu-clock:u -F 500 --call-graph dwarf ./busy
	perf script -S spin --no-inline --max-stack 3 >short.txt
	agree "$("$CALLBLAME" folded short.txt | grep spin)" "$("$CALLBLAME" folded --no-recover short.txt | grep spin)"
	same "$(spin_callers <short.txt)" heavy
}

@test "frames that cannot be checked against a file draw a note" {
	compile busy perf_busy.c -O0 -g
	perf record -q --no-bpf-event -e cpu-clock:u -F 2000 -g ./busy
	perf script -S spin >stacks.txt
	local note='may lack its direct caller'
	has "$(perf script -S spin -F ip,sym | spin_callers)" "$note"
	compile busy perf_busy.c -O1 -fno-inline
	has "$(spin_callers <stacks.txt)" "$note"
	rm busy
	has "$(spin_callers <stacks.txt)" "$note"
	same "$("$CALLBLAME" folded stacks.txt 2>&1 >/dev/null)" ""
}

@test "periods add up as perf printed them" {
	perf script -i "$BATS_FILE_TMPDIR/stacks.data" | gzip >stacks.gz
	agree "$("$CALLBLAME" folded --value period stacks.gz | sum .)" \
		"$(perf script -i "$BATS_FILE_TMPDIR/stacks.data" -F period | sum .)"
}

@test "text of a frame-pointer probe blames [unknown] and points to perf.data" {
	probe 'size=%di:u64' -g
	perf script >probe.txt
	run -0 --separate-stderr "$CALLBLAME" --format json probe.txt
	same "$(rows malloc <<<"$output")" '[unknown] <- outer=5'
	same "$(total malloc bytes <<<"$output")" 120
	has "$(jq -r '.warnings[]' <<<"$output")" 'callblame perf.data'
}

@test "text of a DWARF probe blames the true caller" {
	probe '' --call-graph dwarf
	same "$(perf script | "$CALLBLAME" --format json - | rows malloc)" inner=5
	# Cut short of _start, the stacks leave only the preamble as evidence.
	same "$(perf script --max-stack 3 --header | "$CALLBLAME" --format json - | rows malloc)" inner=5
}

@test "a caller= argument shows that a DWARF stack is whole" {
	# shellcheck disable=SC2016 # the variable is perf's
	probe 'caller=$stack0:u64' --call-graph dwarf
	same "$(perf script --max-stack 3 | "$CALLBLAME" --format json - | rows malloc)" inner=5
}

@test "the kernel's allocations go to their call sites, with their sizes" {
	needs_root "kernel tracepoints"
	perf record -q -g -e kmem:kmalloc,kmem:kmem_cache_alloc true
	local expected
	expected=$(perf script -F trace | sed -E 's/.*call_site=([^+. ]*).* bytes_req=([0-9]*).*/\1 \2/' |
		awk '{ sum[$1] += $2 } END { for (name in sum) print name "=" sum[name] }' | sort)
	agree "$(perf script -G | "$CALLBLAME" --format json --top 0 - | rows allocations bytes | tr ' ' '\n' | sort)" \
		"$expected"
	agree "$(perf script | "$CALLBLAME" --format json - | total allocations bytes)" \
		"$(tr '=' ' ' <<<"$expected" | sum .)"
}

@test "several jstack dumps add up, and a deadlock's stacks count once" {
	mkfifo input
	java "$PROGRAMS/Deadlock.java" <input >output 3>&- &
	local java=$! feed
	exec {feed}>input
	until [[ -s output ]]; do
		kill -0 "$java"
		sleep 0.1
	done
	{ jstack "$java"; jstack -l "$java"; jcmd "$java" Thread.print; } >dumps.txt
	jhsdb jstack --pid "$java" >forced.txt
	exec {feed}>&-
	wait "$java"

	has "$(<dumps.txt)" 'Found 1 deadlock'
	run -0 --separate-stderr "$CALLBLAME" folded dumps.txt
	same "$(sum '^java.lang.Thread.run;.*;Deadlock.grab [0-9]' <<<"$output")" 6
	same "$(sum ';Deadlock.main;' <<<"$output")" 3
	lacks "$stderr" skipped
	same "$("$CALLBLAME" folded forced.txt | sum '^java.lang.Thread.run;.*;Deadlock.grab [0-9]')" 2
	has "$("$CALLBLAME" folded --by thread dumps.txt 2>/dev/null)" 'left "hand"'
}

@test "DTrace stacks fold with their modules, and read back the same" {
	cat >stacks.txt <<-'EOF'
		  libz`LZ4_compress+0x1f
		  LZ4_frame+0x2
		  app`main+0x10
		    2

		  Ljava/io/File;::length->Lsun/Fs;::size+0x3
		  0x7f001234
		  app`main+0x20
		    3

		  libz`LZ4_compress+0x2f
		  LZ4_frame+0x2
		  app`main+0x10
		    4

		  app`main.part.0+0x1
		  app`main+0x30
		    1
	EOF
	# shellcheck disable=SC2016 # the backquotes are DTrace's
	same "$("$CALLBLAME" folded stacks.txt)" 'app`main;0x7f001234;java/io/File:::length;sun/Fs:::size_[i] 3
app`main;LZ4_frame;libz`LZ4_compress 6
app`main;app`main.part.0 1'
	local granularity
	for granularity in function address; do
		"$CALLBLAME" folded --granularity "$granularity" stacks.txt >folded.txt
		agree "$("$CALLBLAME" folded --granularity "$granularity" folded.txt)" "$(<folded.txt)"
	done
	has "$(<folded.txt)" 'main+0x10;LZ4_frame+0x2;libz`LZ4_compress 6'
}

@test "bad text is refused with its place, and prints nothing" {
	printf 'main;f 1\nmain;g many\n' >bad.txt
	run -2 --separate-stderr "$CALLBLAME" folded bad.txt
	same "$output" ''
	has "$stderr" 'bad.txt:2: expected frames'

	run -2 --separate-stderr "$CALLBLAME" folded --from java bad.txt
	has "$stderr" 'bad.txt:1: the input has no stacks'

	perf script -i "$BATS_FILE_TMPDIR/flat.data" --header-only >header.txt
	run -2 --separate-stderr "$CALLBLAME" folded header.txt
	has "$stderr" 'header.txt: the input has only a header'
}

@test "an endless line or stack is refused at once" {
	run -2 --separate-stderr "$CALLBLAME" folded <(yes | tr -d '\n')
	has "$stderr" ':1: the line is longer than 1 MiB'
	run -2 --separate-stderr "$CALLBLAME" folded <(yes '  app`f+0x1')
	has "$stderr" ':65537: the stack is too deep'
}
