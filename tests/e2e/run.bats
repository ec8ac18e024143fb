#!/usr/bin/env bats
# `callblame run` as a command: its options, signals, files and refusals.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load run

setup_file() {
	export PUPPET=$BATS_FILE_TMPDIR/puppet
	compile "$PUPPET" puppet.c -O2
}

@test "arguments and input pass through" {
	# shellcheck disable=SC2016 # no shell may expand it
	record 0 -- "$PUPPET" echo -t 1ms --help '' 'a b' '$(id);*' <<<input
	# shellcheck disable=SC2016
	same "$(printed)" '[-t][1ms][--help][][a b][$(id);*]input'
	same "$(table)" "first=5 main=2"
}

# The sanitized command cannot start with another library preloaded.
# bats test_tags=once
@test "the program has the user's signal state and environment, and so have its children" {
	trap '' USR2 INT TERM PIPE
	agree "$(env --ignore-signal=CHLD "$CALLBLAME" run -o report -- "$PUPPET" state)" \
		"$(env --ignore-signal=CHLD "$PUPPET" state)"
	local variables=(A=1 LD_PRELOAD=libm.so.6 'B=two words')
	same "$(env -i "${variables[@]}" "$CALLBLAME" run -o report -- /usr/bin/env /usr/bin/env)" \
		"$(printf '%s\n' "${variables[@]}")"
	same "$(env -i "$CALLBLAME" run -o report -- /usr/bin/env)" ""
	has "$(LD_PRELOAD=libm.so.6 ASAN_OPTIONS=verify_asan_link_order=0 "$CALLBLAME" run -o report -- \
		env cat /proc/self/maps)" libm.so.6
	agree "$("$CALLBLAME" run -o report -- ldd "$PUPPET" | cut -d' ' -f1)" "$(ldd "$PUPPET" | cut -d' ' -f1)"
}

@test "ldd runs no program, so none goes unrecorded" {
	run -0 --separate-stderr "$CALLBLAME" run -o report -- ldd "$PUPPET"
	lacks "$stderr" warning
}

@test "a failure is reported with the tables, keeps its status, and fails a check" {
	record 7 --keep kept -- "$PUPPET" exit 7
	has "$stderr" "warning: $PUPPET exited with status 7"
	same "$(table)" first=5
	run -2 "$CALLBLAME" check --budget budget --update kept
	has "$output" "exited with status 7"
	ulimit -c 0
	record 139 -- "$PUPPET" crash
	has "$stderr" "puppet was killed by signal 11"
	same "$(table)" first=5
}

@test "signals reach the program" {
	for signal in HUP INT TERM USR1; do
		signalled "$signal" alone handle
		same "$status $(printed)" "0 received $(kill -l "$signal")"
		same "$(table)" "first=5 last=2 main=2"
	done
}

@test "Ctrl-C is the program's to handle, and ends it with a whole report" {
	signalled INT group handle
	same "$status $(table)" "0 first=5 last=2 main=2"
	has "$stderr" "ended after signal 2"
	signalled INT group wait
	same "$status $(table)" "130 first=5 main=1"
	has "$stderr" "killed by signal 2"
	lacks "$stderr" warning
}

@test "a signal ends the wait for a child that outlives the program" {
	signalled TERM alone orphan
	same "$status $(table)" "0 first=5 main=1"
	has "$stderr" "children of the program still ran"
}

@test "the reader of a process substitution is no child to wait for" {
	# shellcheck disable=SC2016 # for the inner shell
	run -0 timeout 20 bash -c 'exec > >(cat); exec "$0" run --watch malloc -- "$1"' "$CALLBLAME" "$PUPPET"
	has "$output" first
}

@test "a program on PATH is not mistaken for a file here" {
	cp /bin/false puppet
	PATH=$BATS_FILE_TMPDIR:$PATH record 0 -- puppet
	same "$(table)" first=5
}

@test "a program, a library and callblame itself may have spaces in their paths" {
	mkdir "my build"
	compile "my build/libpuppet.so" puppet_library.c -O2 -shared -fPIC
	# shellcheck disable=SC2016 # for the loader
	compile "my build/a puppet" puppet.c -O2 -L"my build" -Wl,--no-as-needed,-rpath,'$ORIGIN' -lpuppet
	cp "$CALLBLAME" "$BUILD/callblame-recorder.so" "my build"
	CALLBLAME="my build/callblame" record 0 --focus main -- env "my build/a puppet" library
	same "$(table)" "first=5 in_library=6"
}

@test "plain text shares standard output with the program" {
	run -0 --separate-stderr "$CALLBLAME" run --watch malloc -- "$PUPPET" echo hello </dev/null
	has "$output" "[hello]"
	has "$output" " first"
	same "$stderr" ""
}

@test "a program that makes no watched call is no cause for alarm" {
	record 0 --watch Absent::absent -- "$PUPPET"
	lacks "$stderr" warning
	record 0 --watch realloc -- "$PUPPET"
	same "$stderr" "callblame: nothing matched realloc"
}

@test "--keep saves a profile that outlives a rebuild, and replaces nothing" {
	cp "$PUPPET" program
	record 0 --keep kept -- ./program family
	local before=$output
	record 2 --keep kept -- ./program echo ran
	same "$stderr" "callblame: kept already exists; remove it, or give --keep a new name"
	compile program pointers.c
	agree "$("$CALLBLAME" --format json --top 0 kept | jq .tables)" "$(jq .tables <<<"$before")"
	same "$("$CALLBLAME" sizes --watch malloc --format json kept | jq -c '[.tables[-1].rows[] | [.min, .calls]]')" "[[10,17]]"
	same "$("$CALLBLAME" --by thread --watch malloc --format json kept | jq -c '[.tables[].totals.calls]')" "[5,4,8]"
}

@test "--keep saves all, whatever the report filters" {
	record 0 --keep kept --focus in_thread -- "$PUPPET" family
	same "$(table)" in_thread=4
	output=$("$CALLBLAME" --format json --top 0 kept)
	same "$(table)" "first=10 in_child=3 in_thread=4 main=1"
}

@test "two runs cannot share a path, and the output replaces no file of the program's" {
	# shellcheck disable=SC2016 # for the inner shell
	run -0 env -i "$CALLBLAME" run -o report --keep kept -- sh -c '! "$0" run --keep ./kept -- true' "$CALLBLAME"
	has "$output" "another run is to be kept in ./kept"
	cp "$PUPPET" program
	ln -s program link
	run -2 "$CALLBLAME" run -o link -- ./program
	has "$output" "link is both the program and the output"
	run -2 "$CALLBLAME" run -o program -- cat program
	has "$output" "is both an argument of the program and the output"
	run -2 "$CALLBLAME" run -o both --keep ./both -- ./program
	has "$output" "is both the file to keep and the output"
	cmp program "$PUPPET"
	run -2 "$CALLBLAME" run --keep made -- sh -c 'echo mine >made'
	same "$(<made)" mine
	has "$output" "the profile is in $(echo made.*)"
}

@test "a kept profile serves the default watches, and fails a check on any other that it lacks" {
	compile parser parser.cc -fno-builtin
	record 0 --watch use_arena --keep narrow -- ./parser
	run -0 --separate-stderr "$CALLBLAME" --format json narrow
	same "$(total List <<<"$output") $(total calloc bytes <<<"$output")" "8 300"
	run -0 "$CALLBLAME" check --budget other --update --watch 'use_arena, List<int>::List' narrow
	run -2 "$CALLBLAME" check --budget budget --update --watch 'malloc, fill_vector' narrow
	has "$output" "not recorded for fill_vector"
}

@test "--dry-run runs nothing, and prints a command that can be pasted" {
	run -0 "$CALLBLAME" run --dry-run -- "$PUPPET" echo "it's" $'a\tb'
	same "$(ls)" ""
	has "$output" "callblame-recorder.so"
	same "$(bash -c "$output" </dev/null)" "[it's][a"$'\t'"b]"
	same "$("$CALLBLAME" --format json callblame.pb.gz | rows allocations)" "first=5 main=2"
}

@test "asked for time, it gives the command that records time" {
	record 2 --report top --value time -- "$PUPPET" echo 'a b'
	has "$stderr" "uftrace record -- $PUPPET echo 'a b'"
	lacks "$stderr" "[a b]"
}

@test "a program that cannot take the recorder is refused, with the command that works" {
	compile static puppet.c -static 2>/dev/null
	record 2 --watch malloc -- ./static echo 'a b'
	has "$stderr" "it is statically linked; use \`"
	has "$stderr" "callblame run --perf --watch malloc -- ./static echo 'a b'\`"
	install -m 4755 "$PUPPET" privileged
	record 2 -- ./privileged
	has "$stderr" "it is set-user-ID"
	COMPILER=musl-gcc compile musl pointers.c
	record 2 -- ./musl
	has "$stderr" "another machine or C library"
	record 2 -- ./absent
	has "$stderr" "cannot run ./absent: No such file"
}

@test "it needs no root" {
	needs_root "another user"
	local folder
	folder=$(mktemp -d /tmp/callblame-test-XXXXXX)
	cp "$CALLBLAME" "$BUILD/callblame-recorder.so" "$PUPPET" "$folder"
	chmod 755 "$folder"
	run --separate-stderr setpriv --reuid=65534 --regid=65534 --clear-groups env -C "$folder" \
		./callblame run --format json -- ./puppet family
	rm -r "$folder"
	same "$status $(table)" "0 first=10 in_child=3 in_thread=4 main=1"
}
