#!/usr/bin/env bats
# The manual's console blocks are transcripts: this types their commands and compares.

load common

# What differs between machines and runs: libstdc++'s build, resident memory, and the rows of a
# timeline's charts.
steady() {
	sed -E 's/libstdc\+\+\.so[^ ]*/libstdc++/; /^ *[0-9.]+ +[mu]?s /d; s/^ *time +live .*/time live/
		/^resident:|^ {10}[+(]|^$|^memory$|^ *time +resident /d'
}

# follow PAGE [COLUMNS]: compares only those columns of the screen, if given.
follow() {
	local shown
	cp "$ROOT"/examples/* .
	# shellcheck disable=SC2016 # Markdown's backticks
	shown=$(sed -n '/^```console$/,/^```$/{/^```/!p}' "$ROOT/docs/$1")
	sed -n 's/^\$ //p' <<<"$shown" >commands
	# shellcheck disable=SC2016 # for that shell
	PATH=${CALLBLAME%/*}:$PATH bash -c '
		trap "kill \$(jobs -p) 2>/dev/null" EXIT
		while IFS= read -r command; do
			echo "\$ $command"
			eval "$command" </dev/null || echo "failed with status $?"
		done' <commands >typed 3>&-
	has "$(cat typed)" 'callblame '
	diff -u <(steady <<<"$shown" | cut -c "${2:-1-}") <(sed "s|$PWD|/home/you/examples|" typed | steady | cut -c "${2:-1-}")
}

@test "the README's example prints what it shows" {
	follow ../README.md
}

@test "the page on cutting allocations prints what it shows" {
	follow cut-allocations.md
}

@test "the page on CI passes a good run, and fails a worse one" {
	follow ci.md
}

@test "the page on the plugin prints what it shows under uftrace" {
	follow plugin.md
}

@test "the page on leaks finds the program's and the server's" {
	# Further right is the peak, which among threads is not exact.
	follow leaks.md 1-52
	grep -E '^ .*\+25.0 KiB .* describe_error +(server.c)?:25$' typed
	grep -E ' describe_error ' final.txt
}

# bats test_tags=once
@test "the recipes for test suites pass clean code, and each fails on its own fault" {
	follow test-suites.md
	# shellcheck disable=SC2016 # Markdown's backticks
	agree "$(sed -n '/^```cmake$/,/^```$/{/^```/!p}' "$ROOT/docs/test-suites.md")" "$(sed -n '/^function/,$p' CMakeLists.txt)"
}
