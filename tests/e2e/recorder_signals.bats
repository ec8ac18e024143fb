#!/usr/bin/env bats
# A signal handler may do anything in the middle of a hook, and a sandbox may forbid anything.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load run

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile sandbox sandbox.c -O2
	export SANDBOX=$PWD/sandbox
}

# step ACTION [FLAG...]: sets `actions` and `rounds` to what the program counted.
step() {
	local failed_children
	compile stepped stepped.c -O2 -g -fno-builtin "${@:2}"
	record 0 --watch allocations --exclude 'printf, pthread_create, lib:ld-*, _IO_*' -- ./stepped "$1"
	read -r actions rounds failed_children < <(printed)
	same "$failed_children" 0
	((actions > 500))
}

# bats test_tags=once
@test "a handler that allocates at any instruction of a hook is counted exactly" {
	step allocates
	same "$(table)" "afterwards=$rounds first_hooks=2 in_handler=$((2 * actions)) stepped=$((2 * rounds))"
	same "$(table leaked)" "afterwards=$((11 * rounds)) in_handler=$((5 * actions))"
	lacks "$stderr" warning
}

# bats test_tags=once
@test "after a handler jumps out of a hook, later blocks are tracked, and check has no verdict" {
	ROUTE='--keep kept' step jumps
	has " $(table) " " afterwards=$rounds "
	has " $(table leaked) " " afterwards=$((11 * rounds)) "
	has "$stderr" "warning: a signal handler in stepped jumped or exited in the middle of a watched call"
	run -2 "$CALLBLAME" check --budget budget --update kept
}

# bats test_tags=once
@test "the child of a handler that forks at any instruction of a hook lives, and is counted" {
	step forks
	same "$(table leaked)" "afterwards=$((11 * (rounds + actions)))"
	lacks "$stderr" warning
}

# bats test_tags=once
@test "so does the child of a handler that has no unwind tables and no frame pointer" {
	step forks -fno-asynchronous-unwind-tables -fomit-frame-pointer
	has " $(table leaked) " " afterwards=$((11 * (rounds + actions))) "
}

@test "a handler needs at most 512 bytes more of its alternate stack, or 640 on arm64" {
	local most=512
	[[ $HOSTTYPE != aarch64 ]] || most=640
	compile program signal_stack.cc -O2
	export LD_BIND_NOW=1
	record 0 --watch 'watched, allocations' --focus 'calls_*' -- ./program
	same "$(table) $(table calls watched)" "calls_malloc=4 calls_new=1 calls_nothrow_new=1 calls_watched=1"
	same "$(paste <(printed) <(./program) | awk -v most=$most '{ print $1 - $2 <= most ? "fits" : $1 - $2 }' | xargs)" \
		"fits fits fits fits fits"
}

@test "a signal to the process group arrives once, and so does one to callblame" {
	cat >counts.py <<-'END'
		import os, signal
		def send(target, number):
		    if not os.fork():
		        os.kill(target, number)
		        os._exit(0)
		    os.wait()
		def take():
		    return signal.sigtimedwait([signal.SIGUSR1], 0) is not None
		signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGUSR2])
		for target in (0, os.getppid()) * 3:
		    os.kill(os.getppid(), signal.SIGSTOP)
		    send(target, signal.SIGUSR1)
		    got = take()
		    os.kill(os.getppid(), signal.SIGCONT)
		    # It passes signals on in order, so after this one it has done with the first.
		    send(os.getppid(), signal.SIGUSR2)
		    signal.sigtimedwait([signal.SIGUSR2], 60)
		    print(got + take())
	END
	# shellcheck disable=SC2016 # for the inner shell
	# Until callblame has started to wait, it cannot tell.
	run -0 setsid -w "$CALLBLAME" run --watch malloc -o report -- sh -c 'until pgrep -P $PPID -x cat >/dev/null; do :; done; exec /usr/bin/python3 counts.py'
	same "$(grep -v callblame: <<<"$output" | xargs)" "1 1 1 1 1 1"
}

@test "a process exits while callblame is stopped, and lost is then blank" {
	cat >stops.py <<-'END'
		import ctypes, glob, os, signal, time
		malloc = ctypes.CDLL(None).malloc
		os.kill(os.getppid(), signal.SIGSTOP)
		# Each thread stops only when it next runs.
		while any(") T " not in open(path).read() for path in glob.glob(f"/proc/{os.getppid()}/task/*/stat")):
		    time.sleep(0.001)
		if not os.fork():
		    malloc(100)
		    os._exit(7)
		print(os.waitstatus_to_exitcode(os.wait()[1]))
		os.kill(os.getppid(), signal.SIGCONT)
	END
	record 0 -- /usr/bin/python3 stops.py
	same "$(printed) $(total allocations lost <<<"$output")" "7 null"
	has "$stderr" "was not scanned, since callblame was stopped when it exited"
}

@test "an allow-list with the calls that map memory loses nothing" {
	unchanged --exclude pthread_create -- "$SANDBOX" memory
	same "$(table)" "descend=2001 in_thread=1 main=1"
}

@test "a stricter sandbox does not kill the program, and the warning names seccomp" {
	local list
	for list in nothing strict; do
		record 0 -- "$SANDBOX" $list
		same "$list: $(printed)" "$list: survived"
		same "$(grep warning <<<"$stderr")" \
			"callblame: warning: a seccomp filter forbade a system call that the recorder needs, so calls or their stacks are missing"
	done
}

@test "a program that is executed in a sandbox is recorded within it, or is a warning" {
	unchanged -- "$SANDBOX" no_ids "$SANDBOX" none
	same "$(table)" "descend=2001 main=2"
	record 0 -- "$SANDBOX" no_mremap "$SANDBOX" none
	same "$(printed)" survived
	same "$(grep -c warning <<<"$stderr") $(grep -c 'warning.*seccomp' <<<"$stderr")" "1 1"
}

# bats test_tags=once
@test "man works in its sandbox, and any warning names seccomp" {
	printf '.TH A 1\n.SH NAME\na \\- page\n' >a.1
	record 0 -- man -l a.1
	agree "$(printed)" "$(man -l a.1)"
	same "$(grep warning <<<"$stderr" | grep -v seccomp || true)" ""
}
