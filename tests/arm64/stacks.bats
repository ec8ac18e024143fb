#!/usr/bin/env bats
# As recorder_real.bats, with less to do: libgcc's unwinder is very slow under emulation.
# shellcheck disable=SC2154 # `run` sets stderr

load ../e2e/common
load ../e2e/run

@test "every stack of Debian's programs is the one that libgcc finds" {
	use_recorder checked
	record 0 --watch malloc -- sqlite3 :memory: 'create table t(a); insert into t values (1), (2); select sum(a) from t'
	(($(total malloc <<<"$output") > 300))
	lacks "$stderr" warning
	record 0 --watch malloc -- python3 -S -c 'print(sorted(str(n) for n in range(9)))'
	(($(total malloc <<<"$output") > 300))
	lacks "$stderr" warning
}

@test "so is every stack of fibers, handlers and threads, with signed return addresses" {
	local name
	use_recorder checked
	compile touchy touchy.c -O2 -mbranch-protection=standard
	for name in fibers small_signal_stack thread_destructors; do
		record 0 -- ./touchy $name
	done
}
