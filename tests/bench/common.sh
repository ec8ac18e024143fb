# shellcheck shell=bash
# Shared by the benchmarks. Each runs in a scratch folder, and prints ratios to a peer that it
# measured in the same run.
# shellcheck disable=SC2034 # the variables are for the scripts that source this file
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
BUILD=${BUILD:-$ROOT/build}
CALLBLAME=$BUILD/callblame
PLUGIN=$BUILD/callblame.so
LOADER=$ROOT/scripts/callblame.py
JSON_FILE=/usr/share/iso-codes/json/iso_3166-1.json
# shellcheck source=tests/programs/build.bash
source "$ROOT/tests/programs/build.bash"

unset "${!CALLBLAME_@}" DEBUGINFOD_URLS
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
cd "$SCRATCH"

heading() {
	printf '\n%s\n' "$1"
}

# seconds RUNS COMMAND...: the median wall time after WARMUP runs, or one, with output thrown away.
seconds() {
	local runs=$1 command
	shift
	# hyperfine cannot read what ${@@Q} makes of a newline.
	printf -v command "'%s' " "${@//\'/\'\\\'\'}"
	hyperfine --shell=none --style=none --warmup "${WARMUP:-1}" --runs "$runs" --export-json times.json \
		"$command" 2>hyperfine.log >/dev/null || { cat hyperfine.log >&2; return 1; }
	jq '.results[0].median' times.json
}

# in_turns ROUNDS ARRAY...: the median time of the command in each array. They take turns, since
# a slow spell of the machine would swamp a difference between two.
in_turns() {
	local round name words
	for ((round = 0; round < $1; round++)); do
		for name in "${@:2}"; do
			words="${name}[@]"
			WARMUP=0 seconds 1 "${!words}" >>"$name.times"
		done
	done
	for name in "${@:2}"; do
		jq -s 'sort | (.[length / 2 | floor] + .[(length - 1) / 2 | floor]) / 2' "$name.times"
		rm "$name.times"
	done | xargs
}

# peak_mb COMMAND...: the peak resident memory.
peak_mb() {
	/usr/bin/time -o memory.txt -f %M "$@" >/dev/null 2>&1
	awk '{ printf "%.1f\n", $1 / 1024 }' memory.txt
}

# ratio LABEL A B [TARGET]: prints A / B, beside a target such as ">= 25" or "<= 4".
ratio() {
	awk -v label="$1" -v a="$2" -v b="$3" -v target="${4-}" 'BEGIN {
		split(target, part)
		met = part[1] == ">=" ? a / b >= part[2] : a / b <= part[2]
		printf "  %-52s %7.2fx  (%.3g / %.3g)", label, a / b, a, b
		print target ? "  target " target (met ? ": met" : ": MISSED") : ""
	}'
}

# figure LABEL TEXT
figure() {
	printf '  %-52s %s\n' "$1" "$2"
}
