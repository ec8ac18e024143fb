#!/usr/bin/env bats
# The tutorial's console blocks are a transcript: this types its commands and compares.

load common

@test "the tutorial's commands print what it shows" {
	local shown typed
	cp "$ROOT"/examples/* .
	# shellcheck disable=SC2016 # Markdown's backticks
	shown=$(sed -n '/^```console$/,/^```$/{/^```/!p}' "$ROOT/docs/tutorial.md")
	typed=$(sed -n 's/^\$ //p' <<<"$shown" | while IFS= read -r command; do
		echo "\$ $command"
		PATH=${CALLBLAME%/*}:$PATH bash -c "$command" </dev/null || echo "failed with status $?"
	done)
	has "$typed" "callblame check"
	diff -u <(echo "$shown") <(echo "$typed")
}
