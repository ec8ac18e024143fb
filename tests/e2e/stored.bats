#!/usr/bin/env bats
# What each release stored opens whole. Never make these files again with a later release.
#
# From 0.1.0: uftrace.data is `run --keep` of tests/programs/shop.c with 6 orders, less the symbols
# of unused libraries. shop.pb.gz, shop.budget and the tables in shop.tsv were made from it.
# perf.data is `run --perf --keep` of pool.c.
# From 0.2.0: all is of store.c, built with -O2 -g. The tables in VALUE.tsv are store.pb.gz's.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common

# unpack RELEASE
unpack() {
	tar --no-same-owner -xf "$ROOT/tests/data/release-$1.tar.gz"
}

# gives TSV ARG...: later releases may add columns, so this picks them by name. It leaves out the
# rows that match UNSTEADY.
gives() {
	run -0 --separate-stderr "$CALLBLAME" --format tsv "${@:2}"
	lacks "$stderr" warning
	agree "$(awk -F '\t' -v wanted="$(head -n 1 "$1")" '
		NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; count = split(wanted, names) }
		{ for (i = 1; i <= count; i++) printf "%s%s", $at[names[i]], i < count ? "\t" : "\n" }' \
		<<<"$output" | grep -v "${UNSTEADY:-^$}" | sort)" "$(grep -v "${UNSTEADY:-^$}" "$1" | sort)"
}

# kept_by_perf PROGRAM: that is no longer where it ran, so it comes from perf's cache.
kept_by_perf() {
	local id
	id=$(build_id "$1")
	install -D "$1" ".debug/.build-id/${id:0:2}/${id:2}/elf"
	HOME=$PWD run -0 --separate-stderr "$CALLBLAME" --watch malloc --format json perf.data
	lacks "$stderr" warning
}

@test "0.1.0: a kept uftrace recording and a saved profile give the tables that they gave" {
	unpack 0.1.0
	for input in uftrace.data shop.pb.gz; do
		gives shop.tsv --report callers,sizes,top,tree --by thread --granularity address --top 0 "$input"
	done
}

@test "0.1.0: they still know the watches that they were made for" {
	unpack 0.1.0
	for input in uftrace.data shop.pb.gz; do
		run -0 "$CALLBLAME" --watch free "$input"
		has "$output" "warning: the input was not recorded for free"
	done
}

@test "0.1.0: a kept perf recording has its callers and sizes" {
	unpack 0.1.0
	kept_by_perf pool
	same "$(rows malloc <<<"$output")" "order=6 gift=1"
	same "$(rows malloc bytes <<<"$output")" "order=96 gift=96"
}

@test "0.1.0: a budget keeps its settings and its limits" {
	unpack 0.1.0
	run -0 "$CALLBLAME" check --budget shop.budget shop.pb.gz
	sed -i 's/ 3000  gift/ 2999  gift/' shop.budget
	run -1 --separate-stderr "$CALLBLAME" check --budget shop.budget --format json uftrace.data
	same "$(rows malloc over <<<"$output")" "gift=1"
}

@test "0.1.0: an env file sets what it set" {
	unpack 0.1.0
	run -0 --separate-stderr "$CALLBLAME" --env shop.env shop.pb.gz
	same "$(rows heap bytes <<<"$output")" "invoice=50000 gift <- main=3000 order <- main=60"
}

@test "0.2.0: a kept profile has its lines, its heap and its timeline" {
	unpack 0.2.0
	# libc's lines are not saved, but come from this machine's debug files.
	local UNSTEADY=libc.so.6
	for value in calls peak leaked temporary; do
		gives $value.tsv --report callers,sizes,top,tree --value $value --granularity line --top 0 store.pb.gz
	done
	gives timeline.tsv timeline store.pb.gz
}

# The rows that come through strdup need the libc that was recorded.
@test "0.2.0: a kept perf recording has its callers and sizes" {
	unpack 0.2.0
	kept_by_perf store
	same "$(total malloc <<<"$output") $(total malloc bytes <<<"$output")" "16 41206"
	has "$(rows malloc bytes <<<"$output")" "label=48 take=27 hall=40000"
}

# store.c maps memory and calls through a pointer, which a later release may count in new ways.
@test "0.2.0: budgets keep their verdicts, on a kept profile and on a new run" {
	unpack 0.2.0
	gcc -O2 -g -o store store.c
	for budget in default.budget peak.budget; do
		run -0 "$CALLBLAME" check --budget $budget store.pb.gz
		run -0 "$CALLBLAME" run --budget $budget -- ./store
		run -1 --separate-stderr "$CALLBLAME" run --budget $budget --format json -- ./store more
	done
	same "$(rows allocations over <<<"$output")" "TOTAL=307 TOTAL=3"
}

@test "0.2.0: an env file sets what it set" {
	unpack 0.2.0
	run -0 --separate-stderr "$CALLBLAME" --env store.env store.pb.gz
	same "$(total heap leaked <<<"$output") $(rows take bytes <<<"$output")" "921 by_pointer:11=210 main:19=27"
	has "$(rows heap <<<"$output")" "lose:12=6"
}
