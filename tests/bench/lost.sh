#!/bin/bash
# The scan for lost blocks against LeakSanitizer's, at the same moment of the same program.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

compile list scan_time.c -O2 -g
compile scan_time.so scan_time.c -O2 -g -shared -fPIC
export PYTHONMALLOC=malloc LSAN_OPTIONS=symbolize=0:log_path=lsan
cat >documents.py <<-'END'
	import ctypes, json, sys
	documents = [json.load(open(sys.argv[1], "rb")) for _ in range(600)]
	# A stale word on the stack may keep the last.
	for _ in sys.argv[2:] * 5:
	    ctypes.CDLL(None).malloc(100)
	ctypes.CDLL("./scan_time.so").time_scan()
END

# Of the scans that the input tells of, in milliseconds.
shortest() {
	grep -oP 'for \K[0-9.]+(?= ms)' | jq -s min
}

by_callblame() {
	local pid
	{ "$CALLBLAME" run --report top -o report -- "$@" 2>/dev/null || true; } | {
		read -r pid
		for _ in 1 2 3; do "$CALLBLAME" snapshot --report top --value lost -o snapshot "$pid" 2>&1; done
		kill "$pid"
	}
}

by_sanitizer() {
	for _ in 1 2 3; do LD_PRELOAD=$(cc -print-file-name=liblsan.so) "$@"; done
}

compare() {
	ratio "$1" "$(by_callblame "${@:2}" | shortest)" "$(by_sanitizer "${@:2}" | shortest)" "<= 0.5"
}

heading "run: the scan for lost blocks / LeakSanitizer's, in ms"
compare "a list of 10 million blocks" ./list 10000000
compare "Python, with a million parsed JSON values" /usr/bin/python3 documents.py "$JSON_FILE"
compare "the same with a leak, which takes a second pass" /usr/bin/python3 documents.py "$JSON_FILE" leak
