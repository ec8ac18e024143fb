#!/bin/bash
# Records a JSON parser on a real file, and replays the recording into the plugin.
set -euo pipefail
ROOT=$(cd "$(dirname "$0")/.." && pwd)
BUILD=${BUILD:-$ROOT/build}
# shellcheck source=tests/programs/build.bash
source "$ROOT/tests/programs/build.bash"

show() {
	echo "\$ ${*//$ROOT\//}" >&2
	"$@"
}

echo "Building tests/programs/json.cc with -O0 -pg" >&2
program=$(json_program -O0 -pg)
cd "$BUILD"
rm -rf demo.data
show uftrace record -d "$BUILD/demo.data" -l -A '^malloc$@arg1' "$program" \
	/usr/share/iso-codes/json/iso_3166-1.json
show uftrace script -d "$BUILD/demo.data" --no-pager -S "$ROOT/scripts/callblame.py"
