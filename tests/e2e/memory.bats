#!/usr/bin/env bats
# A failed allocation at each site gives the right result or a clear error, and nothing else.

load common
load uftrace

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile failing.so failing_malloc.c -O2 -shared -fPIC
	compile parser parser.cc -pg -O0 -g -fno-builtin
	compile flow flow.c -pg -O0
	record -d trace -a -A 'Arena::.*@arg2' ./parser
	record -d forks ./flow forks
}

# survives COMMAND...: the command writes the file `out`.
survives() {
	local site status before
	"$@" >/dev/null 2>&1
	mv out expected
	IFS= read -rd '' before <"${BEFORE:-/dev/null}" || true
	# This loop runs thousands of times, so it starts few processes.
	for ((site = 1; ; site++)); do
		printf %s "$before" >out
		status=0
		ASAN_OPTIONS=verify_asan_link_order=0 FAIL_SITE=$site FAIL_MARK=failed$site \
			LD_PRELOAD=$BATS_FILE_TMPDIR/failing.so "$@" >/dev/null 2>messages || status=$?
		if ((status == 0)); then
			cmp -s out expected
		elif ((status == 134)); then
			# libdw asserts that it could grow its hash tables.
			grep -q 'dynamicsizehash.*Assertion' messages && cmp -s out "${BEFORE:-/dev/null}"
		else
			((status == 2)) && [[ $(<messages) == *[Mm]emory* ]] && cmp -s out "${BEFORE:-/dev/null}"
		fi || fail 'site %d: status %d: %s' $site $status "$(<messages)"
		[[ -e failed$site ]] || break
	done
	rm failed*
	((site > 20))
	same "$(find . -name '.callblame-*')" ""
}

@test "the uftrace reader, the env file and the tables" {
	echo 'CALLBLAME_WATCH="allocations, /^List/, Arena::*@arg2"' >callblame.env
	survives "$CALLBLAME" -o out --report callers,sizes,top,tree,folded --names templates \
		--exclude catcher "$BATS_FILE_TMPDIR/trace"
}

@test "forks, threads and JSON" {
	survives "$CALLBLAME" -o out --by thread --watch watched --inclusive --format json \
		--report callers,tree --invert "$BATS_FILE_TMPDIR/forks"
}

@test "text inputs and TSV" {
	printf 'a;_ZN4ListC1Ev;malloc 1\n' | gzip >folded.gz
	printf 'prog 1 1.0: 1 cycles:\n\t10 malloc+0x1 (/lib/libc.so.6)\n\t20 main+0x2 (/prog)\n' >perf.txt
	printf 'a.B.c(B.java:1)\na.B.main(B.java:2)\n' >java.txt
	# shellcheck disable=SC2016 # DTrace's backticks
	printf '  libc`malloc+0x1\n  prog`main+0x2\n  3\n' >dtrace.txt
	survives "$CALLBLAME" -o out --format tsv --report callers,libs folded.gz perf.txt java.txt dtrace.txt
}

@test "pprof, in and out" {
	"$CALLBLAME" pprof -o saved.pb.gz "$BATS_FILE_TMPDIR/trace"
	survives "$CALLBLAME" pprof -o out saved.pb.gz
}

@test "diff and the page" {
	echo 'main;malloc 1' >old
	echo 'main;f;malloc 2' >new
	survives "$CALLBLAME" diff --report html -o out old new
}

@test "budgets" {
	echo 'main;malloc 1' >stacks
	printf '# mine\ncallblame budget 1\nwatch = malloc\n[malloc]\nsamples bytes\n1 - [total]\n2 - main\n' >budget
	survives "$CALLBLAME" check --budget budget --format json -o out stacks
	cp budget out
	BEFORE=budget survives "$CALLBLAME" check --budget out --update stacks
}

# A host is slow to start, so these tell fewer sites apart.
# bats test_tags=once
@test "inside uftrace" {
	FAIL_FRAMES=2 survives "$UFTRACE" script --no-pager -d "$BATS_FILE_TMPDIR/trace" -S "$LOADER" -- -o out --value time
}

# bats test_tags=once
@test "inside perf, and from perf.data" {
	needs_root "records page faults with their physical addresses"
	perf record -q --no-bpf-event -g -e minor-faults -c1 -d --phys-data --sample-cpu "$BATS_FILE_TMPDIR/parser"
	FAIL_FRAMES=2 survives perf script --dlfilter "$PLUGIN" --dlarg output=out --dlarg report=top,numa
	FAIL_FRAMES=2 survives "$CALLBLAME" -o out perf.data
}

@test "lines and inlined frames, from a debug file" {
	compile whole inlining.cc -O2 -g
	objcopy --only-keep-debug --compress-debug-sections whole program.debug
	objcopy --strip-all --add-gnu-debuglink=program.debug whole program
	mv program.debug later
	"$CALLBLAME" run --keep saved.pb.gz -- ./program >/dev/null
	mv later program.debug
	survives "$CALLBLAME" -o out --source 3 --watch 'allocations,*::unused' saved.pb.gz
}
