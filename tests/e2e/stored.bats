#!/usr/bin/env bats
# What release 0.1.0 stored opens whole. Never make these files again with a later release.
#
# uftrace.data is `run --keep` of tests/programs/shop.c with 6 orders, less the symbols of unused
# libraries. shop.pb.gz, shop.budget and the tables in shop.tsv were made from it. perf.data is
# `run --perf --keep` of pool.c.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common

setup() {
	start_test
	tar --no-same-owner -xf "$ROOT/tests/data/release-0.1.0.tar.gz"
}

# Later releases may add columns, so this picks them by name.
old_columns() {
	awk -F '\t' -v wanted="$(head -n 1 shop.tsv)" '
		NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; count = split(wanted, names) }
		{ for (i = 1; i <= count; i++) printf "%s%s", $at[names[i]], i < count ? "\t" : "\n" }' | sort
}

@test "a kept uftrace recording and a saved profile give the tables that they gave" {
	for input in uftrace.data shop.pb.gz; do
		run -0 --separate-stderr "$CALLBLAME" --report callers,sizes,top,tree --by thread \
			--granularity address --top 0 --format tsv "$input"
		agree "$(old_columns <<<"$output")" "$(sort shop.tsv)"
		lacks "$stderr" warning
	done
}

@test "they still know the watches that they were made for" {
	for input in uftrace.data shop.pb.gz; do
		run -0 "$CALLBLAME" --watch free "$input"
		has "$output" "warning: the input was not recorded for free"
	done
}

@test "a kept perf recording has its callers and sizes" {
	# The program is no longer where it ran, so it comes from perf's cache.
	local id
	id=$(readelf -n pool | awk '/Build ID/ { print $3 }')
	install -D pool ".debug/.build-id/${id:0:2}/${id:2}/elf"
	HOME=$PWD run -0 --separate-stderr "$CALLBLAME" --watch malloc --format json perf.data
	same "$(rows malloc <<<"$output")" "order=6 gift=1"
	same "$(rows malloc bytes <<<"$output")" "order=96 gift=96"
	lacks "$stderr" warning
}

@test "a budget keeps its settings and its limits" {
	run -0 "$CALLBLAME" check --budget shop.budget shop.pb.gz
	sed -i 's/ 3000  gift/ 2999  gift/' shop.budget
	run -1 --separate-stderr "$CALLBLAME" check --budget shop.budget --format json uftrace.data
	same "$(rows malloc over <<<"$output")" "gift=1"
}

@test "an env file sets what it set" {
	run -0 --separate-stderr "$CALLBLAME" --env shop.env shop.pb.gz
	same "$(rows heap bytes <<<"$output")" "invoice=50000 gift <- main=3000 order <- main=60"
}
