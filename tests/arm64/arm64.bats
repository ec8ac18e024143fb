#!/usr/bin/env bats
# What only arm64 has. These need a processor with pointer authentication, BTI and SVE.
# shellcheck disable=SC2154 # `run` sets stderr

load ../e2e/common
load ../e2e/run

setup_file() {
	local flags=(-O2 -march=armv8.2-a+sve -mbranch-protection=standard)
	export PROGRAM=$BATS_FILE_TMPDIR/program LD_LIBRARY_PATH=$BATS_FILE_TMPDIR
	cd "$BATS_FILE_TMPDIR" || return
	# Debian's start files are not marked for BTI.
	compile libguarded.so arm64.c "${flags[@]}" -DLIBRARY -shared -fPIC -nostartfiles
	compile program arm64.c "${flags[@]}" -L. -lguarded
}

@test "signed return addresses are unwound, and BTI still guards patched code" {
	use_recorder checked
	record 0 --watch 'signs, lands, malloc' --depth 3 --focus guarded -- "$PROGRAM" guarded
	same "$(printed)" guarded
	same "$(table calls signs); $(table calls lands)" "guarded <- main=1000; guarded <- main=500"
	same "$(table calls malloc)" "signs <- guarded <- main=1000"
}

@test "probes unwind them too" {
	ROUTE=--perf record 0 --watch malloc --depth 3 --focus guarded -- "$PROGRAM" guarded
	same "$(table calls malloc)" "signs <- guarded <- main=1000"
}

@test "vector arguments arrive, and a function with SVE arguments is a warning" {
	record 0 --watch weighs,doubles -- "$PROGRAM" vectors
	same "$(printed) $(table calls weighs)" "204 20 vectors=1"
	has "$stderr" "warning: cannot patch doubles"
}

@test "a pointer's tag is no part of its address" {
	record 0 --watch 'allocations, pool=tagged_take@arg1, pool=tagged_give@free1' -- "$PROGRAM" tags
	same "$(table leaked pool) $(table leaked)" "keeps_tagged=10 keeps_tagged=33"
	same "$(total allocations lost <<<"$output")" 0
}

@test "the child of a handler that forks during a hook lives, and is counted" {
	record 0 --focus in_child -- "$PROGRAM" forks_in_hooks
	same "$(printed) $(table)" "lived in_child=40"
	cp "$BATS_FILE_TMPDIR/libguarded.so" .
	compile bare arm64.c -O2 -march=armv8.2-a+sve -fno-asynchronous-unwind-tables -fno-unwind-tables -L. -lguarded
	record 0 --focus in_child -- ./bare forks_in_hooks
	same "$(printed) $(table)" "lived in_child=40"
}

@test "a snapshot's scan leaves SVE registers and a waiting thread as they were" {
	timeout 120 "$CALLBLAME" run -o report -- "$PROGRAM" is_scanned >out 3>&- &
	until [[ -L ready ]]; do sleep 0.1; done
	for _ in 1 2; do
		"$CALLBLAME" snapshot --value lost --format json -o snapshot "$(readlink ready)"
	done
	touch stop
	wait $!
	same "$(<out)" "done"
	same "$(total allocations lost <snapshot)" 0
}
