#!/bin/bash
# The memory of `run` and its program together, for 2 million distinct stacks.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

DEPTH=21

# together_kb PID: the private memory of the command and its children, and the file that they share.
together_kb() {
	local pid
	{
		for pid in "$1" $(<"/proc/$1/task/$1/children"); do
			grep RssAnon "/proc/$pid/status"
		done
		find "/proc/$1/fd" -lname '/memfd:callblame*' -exec stat -L -c 'blocks %b' {} +
	} | awk '{ sum += $1 == "blocks" ? $2 / 2 : $2 } END { print int(sum) }'
}

compile program many_stacks.c -O2 -g
"$CALLBLAME" run --format json -- ./program $DEPTH >report.json &
while kill -0 $! 2>/dev/null; do
	together_kb $! 2>/dev/null >>samples || true
	sleep 0.02
done
wait $!
jq -e ".tables[0].rows[0].calls == $((1 << DEPTH))" report.json >/dev/null

heading "stacks: $((1 << DEPTH)) distinct stacks, in six times as many calling contexts"
ratio "peak memory of all processes / 600 MB" "$(($(sort -n samples | tail -1) / 1024))" 600 "<= 1"
