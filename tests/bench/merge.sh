#!/bin/bash
# Merging saved profiles: time is linear in their number, and memory is that of their union.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

# Each run has its own thread id, and a different half of the same 4,000 stacks.
for run in $(seq -w 1000); do
	awk -v run="$run" 'BEGIN {
		srand(run + 0)
		for (stack = 0; stack < 4000; stack++) {
			if (rand() < 0.5)
				continue
			printf "prog %d 1.0: 1 cycles:\n\t1 malloc (libc.so.6)\n", run
			for (depth = 12; depth > 0; depth--)
				printf "\t1 f%d (prog)\n", int(stack / 2 ^ (12 - depth)) % 50 + 50 * depth
			print ""
		}
	}' | "$CALLBLAME" pprof -o "$run.pb.gz" -
done
all=(*.pb.gz)
merge=("$CALLBLAME" pprof -o merged)

heading "Merging 1,000 saved profiles of 2,000 stacks each"
thousand=$(seconds 3 "${merge[@]}" "${all[@]}")
ratio "time, against 100 of them" "$thousand" "$(seconds 3 "${merge[@]}" "${all[@]:0:100}")" "<= 11"
memory=$(peak_mb "${merge[@]}" "${all[@]}")
mv merged union
ratio "memory, against one file of their union" "$memory" "$(peak_mb "${merge[@]}" union)" "<= 1.2"
ratio "go tool pprof's time for 100, against ours" \
	"$(seconds 1 go tool pprof -proto -output merged "${all[@]:0:100}")" \
	"$(seconds 3 "${merge[@]}" "${all[@]:0:100}")"
