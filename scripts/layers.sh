#!/bin/bash
# layers.sh FILE...: fails if a file includes from a folder that comes after its own.
# A header in include/callblame belongs to the folder that defines its functions, or else to base.
set -euo pipefail
cd "$(dirname "$0")/.."

LAYERS='base names settings binary model pprof sources passes reports budget output hosts cli'

mapfile -t sources < <(find plugin -name '*.c')
awk -v layers="$LAYERS" '
	function folder(path, parts) {
		if (path in home)
			return home[path]
		sub(/^plugin\//, "", path)
		split(path, parts, "/")
		return parts[1] == "include" ? "base" : parts[1]
	}
	BEGIN { for (i = split(layers, names); i; i--) rank[names[i]] = i }
	!checking && /^[a-z]/ && !/^static/ && match($0, /cb_[a-z0-9_]+\(/) {
		name = substr($0, RSTART, RLENGTH)
		if (FILENAME ~ /\.c$/)
			defined[name] = folder(FILENAME)
		else if (name in defined)
			home[FILENAME] = defined[name]
	}
	checking && /^#include "/ {
		split($0, quoted, "\"")
		own = folder(FILENAME)
		other = folder(quoted[2] ~ /^callblame\// ? "include/" quoted[2] : quoted[2])
		if (own in rank && other in rank && rank[other] > rank[own]) {
			printf "%s:%d: %s is in %s, which comes after %s\n", FILENAME, FNR, quoted[2], other, own
			failed = 1
		}
	}
	END { exit failed }
' "${sources[@]}" include/callblame/*.h checking=1 "$@"
