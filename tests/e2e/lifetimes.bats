#!/usr/bin/env bats
# peak, leaked and temporary as VALUE in every report, and the timeline.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile holders holders.c -O0 -g -fno-builtin
	"$CALLBLAME" run --keep short -o /dev/null -- ./holders
	keep_on_time long 5 ./holders 500
}

setup() {
	start_test
	cd "$BATS_FILE_TMPDIR" || return
}

# named KEY <JSON: the program's functions that have some, in the first table.
named() {
	jq -r --arg key "$1" '[.tables[0].rows[] | select((.name | test("^(keep|batch|scratch|drip)$")) and .[$key] > 0)
		| "\(.name)=\(.[$key])"] | sort | join(" ")'
}

@test "each value ranks every report, live and saved" {
	local -A expected=([peak]='batch=4000 keep=1000' [leaked]='keep=1000' [temporary]='scratch=3')
	local -A by_size=([peak]='4000=4000 1000=1000 8=0' [leaked]='1000=1000 4000=0 8=0' [temporary]='8=3 1000=0 4000=0')
	for value in peak leaked temporary; do
		for input in 'short' 'run -- ./holders'; do
			report() {
				# shellcheck disable=SC2086 # a list of words
				"$CALLBLAME" --report "$@" --value $value $input
			}
			same "$(report callers --format json | named $value)" "${expected[$value]}"
			same "$(report callers --inclusive --format json | named $value)" "${expected[$value]}"
			same "$(report top --format json | named total)" "${expected[$value]}"
			same "$(report tree --format json | named $value)" "${expected[$value]}"
			same "$(report folded | sed -E 's/.*;main;(.*);malloc /\1=/' | xargs)" "${expected[$value]}"
			same "$(report sizes --format json | rows 'allocations: most common sizes' $value)" "${by_size[$value]}"
			agree "$(report libs --format json | jq '[.tables[0].rows[].self] | add')" \
				"$(report callers --format json | total allocations $value)"
		done
	done
}

@test "diff shows what each value did" {
	same "$("$CALLBLAME" diff --value leaked --format json short long | named delta)" "drip=5000"
	same "$("$CALLBLAME" diff --value peak --format json short long | rows allocations delta)" \
		"drip=5000 batch=-4000 keep=0"
	# `drip` overwrites the only pointer to the block of `keep`, and holds just its own last.
	same "$("$CALLBLAME" diff --value lost --format json short long | named delta)" "drip=4990 keep=1000"
	same "$("$CALLBLAME" diff --value temporary --format json short long | total allocations delta)" 0
}

@test "the timeline names the caller that only grows, and its bands add up" {
	run -0 --separate-stderr "$CALLBLAME" timeline --format json long
	same "$(jq -c '.tables[1].rows | map(select(.name == "drip" or .name == "keep") | [.name, .last, .marked])' \
		<<<"$output")" '[["drip",5000,true],["keep",1000,null]]'
	agree "$(jq -c '.tables[0].rows | map(.live) | add' <<<"$output")" \
		"$(jq -c '.tables[2].rows | map(.live) | add' <<<"$output")"
	jq -e '.tables[0].rows | (map(.time) | . == sort) and last.live == 6000 and last.resident > 100000' <<<"$output"
	agree "$("$CALLBLAME" timeline --format tsv long | grep -c $'^timeline\theap\t')" \
		"$(jq '.tables[0].rows | length' <<<"$output")"

	run -0 --separate-stderr "$CALLBLAME" timeline long
	[[ $output =~ 5.9\ KiB\ +[0-9.]+\ MiB\ \ \#{47}[=+]{9}$'\n\n' ]]
	has "$output" $'drip *\n'
}

@test "the timeline of several processes or runs is the highest's, and says so" {
	run -0 --separate-stderr "$CALLBLAME" run --report timeline --format json -- sh -c './holders 5; ./holders 600; :'
	same "$(named last <<<"$(jq '.tables |= .[1:]' <<<"$output")")" "drip=6000 keep=1000"
	[[ $stderr =~ peak:\ process\ [0-9]+\ \(holders\),\ the\ highest\ of ]]
	run -0 --separate-stderr "$CALLBLAME" timeline --format json short long short
	same "$(jq '.tables[0].rows | last.live' <<<"$output")" 6000
	has "$stderr" "the highest of 3"
}

@test "an input with no timeline says how to get one" {
	run -2 "$CALLBLAME" timeline - <<<'main;malloc 1'
	has "$output" "the input has no timeline: record with \`callblame run\`"
}
