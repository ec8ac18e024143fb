#!/bin/bash
# across.sh [FOLDER]: profiles a static program with each kind of stack, and keeps what the recordings
# read as. The other architecture's, if they are there, must read the same here. Needs BUILD.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../programs/malloc_loop.c")
own=$(realpath -m "${1:-/share}")/recordings/$(uname -m)

if [[ ! -d $own ]]; then
	mkdir -p "$own"
	cd "$own"
	gcc -O2 -static -pthread -o program "$source"
	# Enough for a hundred samples, so that some are in malloc. Emulation is far slower.
	[[ $HOSTTYPE == aarch64 ]] && rounds=4000000 || rounds=80000000
	for kind in dwarf fp; do
		perf record -q -N -e cpu-clock:u -F 300 --call-graph "${kind/dwarf/dwarf,2048}" -o - \
			./program 1 "$rounds" >"$kind.data"
		"$BUILD/callblame" folded "$kind.data" >"$kind.folded"
	done
	grep -q 'start_thread;work;descend;.*malloc' dwarf.folded
fi
for recording in "${own%/*}"/*/*.data; do
	[[ $recording != "$own"/* ]] || continue
	"$BUILD/callblame" folded "$recording" | diff "${recording%.data}.folded" -
	echo "ok ${recording#"${own%/*}"/} reads the same on ${own##*/}"
done
