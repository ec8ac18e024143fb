#!/bin/bash
# The command's memory and kernel resources after `run` has followed many distinct programs.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

# Each turn overwrites the last program with one that differs from it, and runs that.
cat >turns <<'END'
for ((turn = 0; turn < $2; turn++)); do
	{ cat "$1" && echo $turn; } >program && chmod +x program && ./program
done
echo "$(find /proc/$PPID/fd | wc -l) descriptors, $(wc -l </proc/$PPID/maps) mappings" >held
END

# measure LABEL PROGRAM TURNS [TARGET]
measure() {
	local peak
	peak=$(peak_mb "$CALLBLAME" run --format json -o report.json -- bash turns "$2" "$3")
	[[ $(jq '[.tables[0].rows[] | select(.name == "allocate") | .calls] | add' report.json) == "$3" ]]
	ratio "$1: peak MB, against $4 MB" "$peak" "$4" "<= 1"
	figure "  held at the end" "$(<held)"
}

MAIN='#include <stdlib.h>
void *allocate(void) { return malloc(1); }
int main(void) { free(allocate()); }'
gcc -g -fno-builtin -o small -xc - <<<"$MAIN"
gcc -g -fno-builtin -o data -xc - <<<"$MAIN const char blob[4000000] = { 1 };"
{ echo "$MAIN" && seq -f 'void function_%.0f(void) {}' 25000; } | gcc -g -fno-builtin -o code -xc -

heading "Distinct programs under run"
measure "300 with 4 MB of data" data 300 40
measure "300 with 25,000 functions" code 300 40
measure "2,000 small ones" small 2000 100
