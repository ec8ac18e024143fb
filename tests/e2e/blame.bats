#!/usr/bin/env bats
# Who is blamed, where the stack does not simply say.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common
load run

@test "a call through a pointer is blamed on its maker's line, and marked" {
	compile program pointers.c -g -O2
	record 0 --keep saved.pb.gz -- ./program
	same "$(table line)" "by_name=23 by_pointer=18 by_table=12"
	same "$(indirect)" "by_pointer by_table"
	run -0 --separate-stderr "$CALLBLAME" --format json --own main saved.pb.gz
	same "$(table) $(indirect)" "main=3 main"
	run -0 "$CALLBLAME" --source 1 saved.pb.gz
	has "$output" "pointers.c:12 (indirect)"
	has "$output" "kept = table[0](1);"
}

@test "an old budget's line for a call through a pointer follows its caller" {
	compile program pointers.c -g -O2
	record 0 --keep saved.pb.gz -- ./program
	"$CALLBLAME" check --budget made --update --own main --watch allocations saved.pb.gz
	sed -E 's/budget 3/budget 2/; s/^ *3 .* main$/1 - - main\n2 - - [unknown] <- main/; s/^ *3 .*total.$/3 - - [total]/
		s/^ *calls .*/calls bytes leaked/' made >old
	has "$(<old)" "2 - - [unknown] <- main"
	run -0 "$CALLBLAME" check --budget old saved.pb.gz
	sed -i 's/^2 - -/1 - -/' old
	run -1 --separate-stderr "$CALLBLAME" check --budget old --format json saved.pb.gz
	same "$(rows allocations over <<<"$output")" "main=1"
}
