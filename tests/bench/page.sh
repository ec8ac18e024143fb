#!/bin/bash
# How long the page keeps its reader waiting, at 100,000 contexts, and how large it is for CPython.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/programs/workloads.bash
source "$ROOT/tests/programs/workloads.bash"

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

# size LABEL COMMAND...: the size of the page for a run. It follows the stacks, not the calls.
size() {
	local calls
	"$CALLBLAME" run --keep run.pb.gz -o run.html -- "${@:2}" >/dev/null 2>&1
	calls=$("$CALLBLAME" --watch allocations --format json run.pb.gz | jq .tables[0].totals.calls)
	ratio "$1, $calls allocations" "$(stat -c %se-6 run.html)" 3 '<= 1'
	rm run.pb.gz
}

heading "The page for CPython, in MB, against 3 MB"
size "JSON" env PYTHONMALLOC=malloc PYTHONHASHSEED=0 /usr/bin/python3 -c "import json
for _ in range(14):
    json.dumps(json.load(open('/usr/share/iso-codes/json/iso_639-3.json')), indent=1)"
workload python3 50
size "Its recursive parser" "${work[@]}"
