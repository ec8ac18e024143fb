#!/bin/bash
# How long the page keeps its reader waiting, at 100,000 contexts.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

# stacks CONTEXTS WINDOW: each context hangs from one of the WINDOW before it, so a small window
# makes deep stacks. One context in ten is a call to malloc.
stacks() {
	awk -v contexts="$1" -v window="$2" 'BEGIN {
		srand(1)
		path[0] = "main"
		for (count = 1; made < contexts; count++) {
			parent = count - 1 - int(rand() * (count < window ? count : window))
			path[count] = path[parent] ";ns::function_" count % 5000
			print path[count], 1 + int(rand() ^ 8 * 1000)
			if (++made % 9 == 0)
				print path[count] ";malloc", 1 + int(rand() * 100) + 0 * made++
		}
	}'
}

page() {
	stacks "$2" "$3" | "$CALLBLAME" html -o "$1.html" - 2>/dev/null
	/usr/bin/python3 -B "$ROOT/tests/browser/time_page.py" "$1.html" >"$1.json"
}

page small 100 100
page bushy 100000 100000
page deep 100000 1000
for shape in bushy deep; do
	heading "A page of 100,000 contexts, $shape, against one of 100 (milliseconds until it is drawn)"
	while read -r action; do
		ratio "$action" "$(jq ".\"$action\"" "$shape.json")" "$(jq ".\"$action\"" small.json)"
	done < <(jq -r 'keys_unsorted[]' small.json)
done
