#!/bin/bash
# lint.sh COMPILER-FLAG...: every linter, on all code. FILES narrows it to some.
set -euo pipefail
cd "$(dirname "$0")/.."

# each PATTERN COMMAND...: runs a command on the project's files whose paths match.
each() {
	local pattern=$1
	shift
	echo "lint: $1"
	if [[ -n ${FILES-} ]]; then
		tr ' ' '\n' <<<"$FILES"
	else
		find . \( -name .git -o -name build -o -name node_modules \) -prune -o -type f -printf '%P\n'
	fi | { grep -E "$pattern" || true; } | sort | xargs -r -P "$(nproc)" -n "${BATCH:-1000}" "$@"
}

# The compiler cannot see a clash between headers that no file includes together.
unique_tags() {
	echo "lint: tags"
	grep -rnoE --include='*.[ch]' '\b(struct|enum|union) cb_\w+ \{' include plugin cli recorder |
		awk '$2 in first { print $1, $2, "is also defined at", first[$2]; failed = 1 }
			{ first[$2] = $1; sub(/:[a-z]+$/, "", first[$2]) } END { exit failed }'
}

status=0
unique_tags || status=1
each '\.(c|cc|h)$' clang-format --dry-run --Werror || status=1
each '^(include|plugin)/.*\.[ch]$' scripts/layers.sh || status=1
each '\.(sh|bash|bats)$|^\.ci/run$' shellcheck -x || status=1
each '\.py$' pyflakes3 || status=1
BATCH=1 each '\.py$' mypy --strict --cache-dir=build/mypy --no-error-summary || status=1
# Debian's eslint finds its modules only under Debian's own Node, and its default format needs a
# package that it merely recommends.
NODE_PATH=/usr/share/nodejs each '\.js$' eslint --format unix --max-warnings 0 || status=1
# shellcheck disable=SC2016 # the inner shell expands these
BATCH=1 each '\.(c|cc)$' sh -c '
	flags=$1 file=$2
	case $file in *.cc) language=-std=gnu++17 ;; *) language=-std=gnu11 ;; esac
	set -f
	# A pass holds until the file, a header, the flags or clang-tidy change.
	inputs=$(gcc -M -MT "" $language $flags "$file" | tr -d ":\\\\") || exit 1
	passed=build/lint/$({ echo "$flags"; cat .clang-tidy "$(command -v clang-tidy)" $inputs; } | sha1sum | cut -c-40)
	[ ! -e "$passed" ] || exit 0
	out=$(clang-tidy --quiet "$file" -- $language $flags 2>&1) || { echo "$out"; exit 1; }
	mkdir -p build/lint && touch "$passed"
' clang-tidy "$*" || status=1
exit $status
