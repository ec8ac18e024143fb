#!/usr/bin/env bats
# The recorder follows a whole tree of processes, however they start and end.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load run

setup_file() {
	export FAMILY=$BATS_FILE_TMPDIR/family
	compile "$FAMILY" family.c -O2
	compile "$FAMILY-static" family.c -O2 -static
}

follows() {
	local mode
	for mode; do
		record 0 --focus 'in_*' -- "$FAMILY" "$mode"
		same "$mode: $(table)" "$mode: in_child=1000 in_parent=5"
		lacks "$stderr" warning
	done
}

@test "every way of starting a child is followed, with any environment" {
	follows forks forks_unannounced execs execs_bare clears_variables execs_descriptor execs_by_number \
		vforks spawns uses_shell
}

@test "scripts and make are followed, and a program that is replaced meanwhile keeps its names" {
	compile other pointers.c -Wl,--build-id=none
	compile first family.c -O2 -Wl,--build-id=none
	printf '#!/bin/sh\ncp first program && ./program child && cp other program && ./program\n' >script
	chmod +x script
	printf 'test:\n\t./script\n\t%s forks\n' "$FAMILY" >Makefile
	record 0 --focus 'in_*, by_name' -- env -u MAKEFLAGS make -s test
	same "$(table)" "by_name=1 in_child=2000 in_parent=5"
	lacks "$stderr" warning
}

@test "hundreds of processes all count" {
	record 0 -- "$FAMILY" many_children
	same "$(table)" "in_child=300000 in_parent=1500"
}

@test "a daemon is waited for, and that is said" {
	"$CALLBLAME" run --format json -- "$FAMILY" becomes_daemon >out 2>err 3>&- &
	eventually grep -qs "family has ended; waiting for 1 process" err
	touch go
	wait $!
	output=$(<out)
	same "$(table)" "in_child=1000 in_parent=5"
	lacks "$(<err)" warning
}

@test "counts survive _exit and SIGKILL" {
	record 0 -- "$FAMILY" exits_at_once
	same "$(table)" in_parent=5
	record 137 -- "$FAMILY" is_killed
	same "$(table)" in_parent=5
}

@test "if callblame is killed, the program carries on and nothing is left behind" {
	mkdir tmp
	TMPDIR=$PWD/tmp run -137 "$CALLBLAME" run --keep kept -- "$FAMILY" outlives_callblame
	same "$output" "carried on"
	same "$(ls -A)" tmp
}

@test "a child that cannot be recorded runs as it would, with a warning that fails a check" {
	COMPILER=musl-gcc compile musl family.c
	install -m 4755 "$FAMILY" privileged
	local child
	for child in "$FAMILY-static" ./musl ./privileged; do
		rm -f kept
		record 0 --keep kept -- "$FAMILY" execs "$child"
		same "$(printed)$(table)" in_parent=5
		has "$stderr" "warning: $child was not recorded"
		run -2 "$CALLBLAME" check --budget budget --update kept
	done
}

@test "so does a child of another user" {
	needs_root "another user"
	record 0 -- setpriv --reuid=65534 --clear-groups /usr/bin/env -i /usr/bin/echo ran
	same "$(printed)" ran
	has "$stderr" "warning: /usr/bin/env was not recorded: it ran as another user"
}

@test "BY keeps processes apart" {
	record 0 --by process --watch malloc -- "$FAMILY" execs
	same "$(jq -c '[.tables[] | [(.task | sub("[0-9]+"; "N")), .totals.calls]]' <<<"$output")" \
		'[["process N (family)",5],["process N (family)",1000]]'
}

UNSEEN="was not recorded: the exec bypassed libc"

@test "a Go program's child is recorded if it inherits the environment, and is a warning if not" {
	local flags
	for flags in "-ldflags=-linkmode=external" "-buildmode=pie -ldflags=-s" \
		"-buildmode=pie '-ldflags=-s -linkmode=external'"; do
		xargs go build -o spawner <<<"$flags $PROGRAMS/spawner.go"
		record 0 --focus 'in_*' -- ./spawner inherits "$FAMILY" child
		same "$(table)" "in_child=2000"
		lacks "$stderr" warning
		record 0 --focus 'in_*' -- ./spawner replaces "$FAMILY" child
		same "$(table)" "in_child=1000"
		lacks "$stderr" warning
		record 0 -- ./spawner own "$FAMILY" child
		has "$stderr" "warning: a program that spawner started $UNSEEN"
		record 0 -- ./spawner replaces_own "$FAMILY" child
		has "$stderr" "$UNSEEN"
		record 0 -- ./spawner replaces_raw "$FAMILY" child
		has "$stderr" "$UNSEEN"
		record 0 -- sh -c "./spawner inherits $FAMILY child; true"
		lacks "$stderr" warning
		record 0 -- ./spawner stress
	done
	CGO_ENABLED=0 go build -o static "$PROGRAMS/spawner.go"
	record 0 --focus 'in_*' -- ./spawner inherits ./static inherits "$FAMILY" child
	same "$(table)" "in_child=4000"
	has "$stderr" "$UNSEEN"
}

@test "an exec by a program's own syscall instruction is a warning, but only if it is reached" {
	local level
	for level in -O0 -O2 -Os; do
		compile raw raw_exec.c "$level" -s -DWAIT=BY_IGNORING
		record 0 -- ./raw 0 "$FAMILY" child
		lacks "$stderr" warning
		record 0 -- ./raw 2 "$FAMILY" child
		has "$stderr" "warning: a program that raw started $UNSEEN"
	done
	compile raw raw_exec.c -O2
	# shellcheck disable=SC2016 # the child's
	record 0 -- ./raw 1 /bin/sh -c 'kill -KILL $$'
	has "$stderr" "$UNSEEN"
}

@test "an exec by a library's own syscall instruction is a warning, whoever reaps the process" {
	local way
	for way in WAIT WAITID SYSCALL NOBODY; do
		compile libraw.so raw_exec.c -O2 -shared -fPIC -DWAIT=BY_$way
		cc -o raw "$PWD/libraw.so"
		record 0 -- ./raw 0 "$FAMILY" child
		lacks "$stderr" warning
		record 0 --watch fork -- ./raw 2 "$FAMILY" child
		has "$stderr" "$UNSEEN"
	done
	record 0 -- sh -c "./raw -1 $FAMILY child; true"
	has "$stderr" "$UNSEEN"
	record 0 -- ./raw -1 "$FAMILY" child
	has "$stderr" "$UNSEEN"
}

@test "a library's exec is a warning if its child is killed, or is reaped without libc" {
	local flag
	for flag in FORK=fork FORK=vfork WAIT=BY_INSTRUCTION WAIT=BY_IGNORING; do
		compile libraw.so raw_exec.c -O2 -shared -fPIC -D$flag
		cc -o raw "$PWD/libraw.so"
		# shellcheck disable=SC2016 # the child's
		record 0 --watch fork -- ./raw 1 /bin/sh -c 'kill -KILL $$'
		has "$stderr" "warning: a program that raw started $UNSEEN"
	done
	# shellcheck disable=SC2016 # the child's
	record 0 -- sh -c './raw -1 /bin/sh -c "kill -KILL \$\$"; true'
	has "$stderr" "warning: a program that raw started $UNSEEN"
}

@test "such a library is no warning if the exec is not reached, however children end" {
	compile libraw.so raw_exec.c -O2 -shared -fPIC
	cat >ends.c <<-'END'
		#include <signal.h>
		#include <stdlib.h>
		#include <sys/wait.h>
		#include <unistd.h>
		int main(void)
		{
			if (!fork()) exit(0);
			if (!fork()) _exit(execlp("true", "true", NULL));
			if (!vfork()) _exit(execl("/nonexistent", "x", NULL));
			if (!vfork()) _exit(execlp("true", "true", NULL));
			if (!fork()) raise(SIGKILL);
			while (wait(NULL) > 0);
			return system("(kill -KILL $(exec sh -c 'echo $PPID')); sh -c 'kill -KILL $$'; true");
		}
	END
	cc -o ends ends.c -Wl,--no-as-needed "$PWD/libraw.so"
	for watch in allocations fork; do
		record 0 --watch $watch -- ./ends
		lacks "$stderr" warning
	done
}

@test "an exit by a syscall instruction is no warning, unless some instruction could be an exec" {
	compile raw raw_exec.c -O2 -DNUMBER=SYS_exit_group
	record 0 -- ./raw 1 unused
	lacks "$stderr" warning
	compile libraw.so raw_exec.c -O2 -shared -fPIC -DNUMBER=SYS_exit_group
	cc -o exits "$PWD/libraw.so"
	record 0 -- ./exits 1 unused
	lacks "$stderr" warning
	# The number is no constant.
	compile libhidden.so raw_exec.c -O2 -shared -fPIC '-DNUMBER=(volatile long){ SYS_execve } + count / 99'
	cc -o hidden "$PWD/libhidden.so"
	record 0 -- sh -c "./hidden 1 $FAMILY child; ./raw 1 unused"
	has "$stderr" "$UNSEEN"
}

# snapshot_has TEXT WORD...
snapshot_has() {
	[[ $("$CALLBLAME" snapshot "${@:2}" 2>&1 || true) == *"$1"* ]]
}

# killed_when_seen WARNING COUNT [SHELL]: ./raw starts a program that lives until a snapshot warns of it.
killed_when_seen() {
	rm -f ready
	mkfifo ready
	"$CALLBLAME" run -o report -- ./raw "$2" "${3:-/bin/sh}" -c 'echo $$ >ready; read -r _ <ready' 2>err 3>&- &
	local runner=$! pid
	read -r pid <ready
	eventually snapshot_has "$UNSEEN" $runner
	kill "$pid"
	wait $runner || true
	has "$(<err)" "warning: $1 $UNSEEN"
}

@test "a process that is killed after such an exec is a warning too" {
	compile libraw.so raw_exec.c -O2 -shared -fPIC
	cc -o raw "$PWD/libraw.so"
	killed_when_seen "a program that raw started" -1
}

@test "an exec that no hook can see is a warning while its program runs, whoever reaps it" {
	local shell flag
	shell=$(basename "$(realpath /bin/sh)")
	for flag in WAIT=BY_WAIT WAIT=BY_INSTRUCTION WAIT=BY_IGNORING FORK=RAW_FORK; do
		compile raw raw_exec.c -O2 -D$flag -DNUMBER=variable
		killed_when_seen "$shell" 1
	done
	killed_when_seen "$shell" -1
	compile raw raw_exec.c -O2 '-DENVIRONMENT=words + count + 1' -DNUMBER=variable
	cc -static -o static -xc - <<<'#include <stdio.h>
		#include <unistd.h>
		int main(void) { dprintf(fileno(fopen("ready", "w")), "%d\n", getpid()); pause(); }'
	killed_when_seen static -1 ./static
}

@test "a server that renames itself, ignores SIGCHLD and kills its workers is no warning" {
	cat >server.c <<-'END'
		#include <signal.h>
		#include <string.h>
		#include <unistd.h>
		int main(int count, char **words)
		{
			/* As setproctitle does. The recorder's variables follow the arguments too. */
			for (char **variable = words + count + 1; *variable; variable++)
				memset(*variable, 0, strlen(*variable));
			signal(SIGCHLD, SIG_IGN);
			for (int round = 0; round < 2; round++) {
				pid_t worker = fork();
				if (!worker)
					round ? execl("/bin/sleep", "sleep", "60", NULL) : pause();
				while (round && access("go", F_OK))
					usleep(1000);
				usleep(250000);
				kill(worker, SIGKILL);
			}
		}
	END
	cc -o server server.c
	"$CALLBLAME" run -o report -- ./server 2>err 3>&- &
	local runner=$!
	# The second worker is killed only once it has started, which its own table shows.
	eventually snapshot_has '(sleep)' $runner --by process
	touch go
	wait $runner
	lacks "$(<err)" warning
}

@test "a child that ends in any ordinary way is no warning" {
	cat >ends.c <<-'END'
		#define _GNU_SOURCE
		#include <sched.h>
		#include <spawn.h>
		#include <stdlib.h>
		#include <sys/syscall.h>
		#include <sys/wait.h>
		#include <unistd.h>
		static char stack[65536] __attribute__((aligned(16)));
		static int returns(void *unused) { return 0; }
		int main(void)
		{
			if (!fork()) syscall(SYS_exit, 0);
			if (!fork()) syscall(SYS_exit_group, 0);
			if (!fork()) raise(SIGKILL);
			if (!vfork()) _exit(0);
			clone(returns, stack + sizeof(stack), SIGCHLD, NULL);
			clone(returns, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
			posix_spawn(&(pid_t){ 0 }, "/nonexistent", NULL, NULL, (char *[]){ "x", NULL }, NULL);
			while (wait(NULL) > 0);
			return system("true | true");
		}
	END
	cc -o ends ends.c
	echo 'int main(int count, char **words) { return *(char *)__builtin_malloc(count - 1) + words[9][0]; }' >bad.c
	cc -fsanitize=address -o bad bad.c
	for watch in allocations fork; do
		record 0 --watch $watch -- sh -c './ends; ./bad 2>/dev/null; true'
		lacks "$stderr" warning
	done
}

@test "the longest chain of scripts that the kernel runs is followed" {
	local depth
	printf '#!/bin/sh\nexec %s child\n' "$FAMILY" >script1
	for depth in 2 3 4 5; do echo "#!$PWD/script$((depth - 1))" >"script$depth"; done
	chmod +x script?
	record 0 --focus 'in_*' -- env ./script5
	same "$(table)" "in_child=1000"
}

@test "a preloaded library that is linked at a base other than 0 loses nothing" {
	echo 'int unused;' >far.c
	cc -shared -fPIC -Wl,-Ttext-segment=0x10000000,--build-id=none -o libfar.so far.c
	record 0 -- env LD_PRELOAD="$PWD/libfar.so" "$FAMILY" child
	lacks "$stderr" warning
	local with
	with=$(table)
	cc -shared -fPIC -o libfar.so far.c
	record 0 -- env LD_PRELOAD="$PWD/libfar.so" "$FAMILY" child
	agree "$with" "$(table)"
}
