#!/usr/bin/env bats
# Saving, merging and reading pprof profiles.
# shellcheck disable=SC2154 # run sets stderr

load common

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile shop shop.c -pg -O0
	uftrace record -d shop.data -A malloc@arg1 ./shop
	go build -o profiles "$PROGRAMS/profiles.go"
	./profiles cpu.pb.gz heap.pb.gz delta.pb.gz
}

# encode <TEXT: a profile from protobuf's text format.
encode() {
	protoc --proto_path="$ROOT/plugin/pprof" --encode=cb_pb.Profile pprof.proto
}

# given FIELDS: writes given.pb, which has those fields after a few sound ones.
given() {
	encode >given.pb <<-END
		string_table: ["", "samples", "count", "main", "work"]
		sample_type { type: 1 unit: 2 }
		function { id: 1 name: 3 }
		location { id: 1 line { function_id: 1 } }
		$1
	END
}

# refused FILE MESSAGE
refused() {
	run -2 --separate-stderr "$CALLBLAME" folded --from pprof "$1"
	has "$stderr" "$1"
	has "$stderr" "$2"
	same "$output" ""
}

# go_top FILE [FLAG...]: "name flat cum" for each function, as Go counts them.
go_top() {
	go tool pprof -top -nodefraction=0 "${@:2}" "$1" |
		awk 'rows { gsub(/[a-zA-Z]/, "", $1); gsub(/[a-zA-Z]/, "", $4); print $6, $1, $4 }
			/flat%/ { rows = 1 }' | grep -v ' 0 0$' | sort
}

# our_top FILE [OPTION...]
our_top() {
	"$CALLBLAME" top --top 0 --format json "$@" |
		jq -r '.tables[0].rows[] | "\(.name) \(.self) \(.total)"' | grep -v ' 0 0$' | sort
}

@test "a saved profile gives the same reports as its source" {
	"$CALLBLAME" pprof -o saved.pb.gz "$BATS_FILE_TMPDIR/shop.data"
	same "$("$CALLBLAME" --format json saved.pb.gz | rows malloc bytes)" "wrap=3600 invoice=50000"
	for options in callers "callers --by thread --depth 3" "callers --value time" top libs sizes \
		"tree --granularity address" folded; do
		read -ra words <<<"$options"
		run -0 "$CALLBLAME" "${words[@]}" saved.pb.gz
		agree "$output" "$("$CALLBLAME" "${words[@]}" "$BATS_FILE_TMPDIR/shop.data" 2>&1)"
	done
}

@test "saving under BY keeps the threads, in a merge too" {
	"$CALLBLAME" pprof --by process -o saved.pb.gz "$BATS_FILE_TMPDIR/shop.data"
	"$CALLBLAME" pprof --by thread -o twice.pb.gz saved.pb.gz saved.pb.gz
	same "$("$CALLBLAME" --by thread --format json twice.pb.gz | rows malloc)" $'wrap=180\ninvoice=20'
}

@test "the stages of a call are not merged a second time" {
	echo 'main;walk@plt;walk;walk;leaf 3' >in.folded
	"$CALLBLAME" pprof -o saved.pb.gz in.folded
	same "$("$CALLBLAME" folded saved.pb.gz)" "main;walk;walk;leaf 3"
}

@test "profiles add up, from a pipe too, and different events stay apart" {
	echo 'main;a;malloc 2' | "$CALLBLAME" pprof -o one.pb.gz -
	printf 'main;a;malloc 3\nmain;b;malloc 1\n' | "$CALLBLAME" pprof - | zcat >two.pb
	"$CALLBLAME" pprof -o all.pb.gz one.pb.gz - "$BATS_FILE_TMPDIR/shop.data" <two.pb
	run -0 --separate-stderr "$CALLBLAME" --format json all.pb.gz
	same "$(total malloc samples <<<"$output")" $'6\nnull'
	same "$(total malloc calls <<<"$output")" $'null\n100'
}

@test "go tool pprof reads a saved profile with the same totals" {
	"$CALLBLAME" pprof -o saved.pb.gz "$BATS_FILE_TMPDIR/shop.data"
	run -0 --separate-stderr go tool pprof -top saved.pb.gz
	has "$output" "Type: calls"
	lacks "$output" "#callblame"
	same "$stderr" ""
	has "$(go_top saved.pb.gz)" "malloc 100 100"
	agree "$(go_top saved.pb.gz)" "$(our_top saved.pb.gz --value calls)"
	agree "$(go_top saved.pb.gz -sample_index=time -unit=ns)" "$(our_top saved.pb.gz --value time)"
	agree "$(go_top saved.pb.gz -sample_index=bytes -unit=B)" "$(our_top saved.pb.gz --value bytes)"

	"$CALLBLAME" pprof --value bytes -o saved.pb.gz "$BATS_FILE_TMPDIR/shop.data"
	has "$(go tool pprof -top saved.pb.gz)" "Type: bytes"
}

@test "Go counts the bytes of nested allocators once" {
	options=(--watch 'wrap@arg1, malloc' --format json)
	uftrace record -A wrap@arg1 -A malloc@arg1 "$BATS_FILE_TMPDIR/shop"
	"$CALLBLAME" pprof "${options[@]}" -o saved.pb.gz uftrace.data
	has "$(go tool pprof -top -sample_index=bytes -unit=B saved.pb.gz)" "of 53600B total"
	same "$("$CALLBLAME" "${options[@]}" saved.pb.gz | total wrap bytes)" 3600
	same "$("$CALLBLAME" "${options[@]}" saved.pb.gz | total malloc bytes)" 53600
}

@test "Go's CPU profile reads as it does in Go" {
	cpu=$BATS_FILE_TMPDIR/cpu.pb.gz
	has "$(our_top "$cpu")" "main.spin"
	agree "$(our_top "$cpu")" "$(go_top "$cpu" -sample_index=samples)"
	agree "$(our_top "$cpu" --value time)" "$(go_top "$cpu" -unit=ns)"
}

@test "Go's heap profile has two events, sizes and inlined frames" {
	heap=$BATS_FILE_TMPDIR/heap.pb.gz
	has "$("$CALLBLAME" folded --event alloc "$heap")" "main.main;main.keep;main.block_[i] 1000"
	has "$(our_top "$heap" --event alloc --value bytes)" "main.drop 153600 153600"
	agree "$(our_top "$heap" --event alloc)" "$(go_top "$heap" -sample_index=alloc_objects)"
	agree "$(our_top "$heap" --event inuse --value bytes)" \
		"$(go_top "$heap" -sample_index=inuse_space -unit=B)"
	has "$("$CALLBLAME" sizes --event alloc --watch main.drop "$heap")" "512..1023"
}

@test "Go's heap profile gives allocations, which diff and check compare" {
	heap=$BATS_FILE_TMPDIR/heap.pb.gz
	"$CALLBLAME" pprof -o saved.pb.gz "$heap"
	for input in "$heap" saved.pb.gz; do
		run -0 --separate-stderr "$CALLBLAME" --format json --top 2 "$input"
		same "$(jq -c '[.tables[] | .title, (.rows[:2][] | [.name, .samples, .bytes, .leaked])]' <<<"$output")" \
			'["allocations",["main.block",1000,4096000,4096000],["main.drop",300,153600,0]]'
	done
	for type in alloc_objects alloc_space inuse_space; do
		agree "$(go_top saved.pb.gz -sample_index=$type -unit=B)" "$(go_top "$heap" -sample_index=$type -unit=B)"
	done

	"$CALLBLAME" pprof --exclude main.drop -o less.pb.gz "$heap"
	has "$("$CALLBLAME" diff --format tsv less.pb.gz "$heap" | grep main.drop)" 153600
	"$CALLBLAME" check --budget budget --update --exclude main.drop "$heap"
	sed -i /exclude/Id budget
	run -1 "$CALLBLAME" check --budget budget "$heap"
	has "$output" main.drop
}

@test "Go's delta profile shows what was allocated and what grew" {
	run -0 --separate-stderr "$CALLBLAME" --format json --top 0 "$BATS_FILE_TMPDIR/delta.pb.gz"
	same "$(jq -c '[.tables[0].rows[] | select(.name | test("^main.(grow|block)")) | [.name, .samples, .leaked]]' <<<"$output")" \
		'[["main.grow",10,81920]]'
	has "$output" "is a delta"
}

@test "another writer's bytes in use are allocations too" {
	encode >given.pb <<-END
		string_table: ["", "space", "bytes", "main", "work"]
		sample_type { type: 1 unit: 2 }
		function [{ id: 1 name: 3 }, { id: 2 name: 4 }]
		location [{ id: 1 line { function_id: 1 } }, { id: 2 line { function_id: 2 } }]
		sample [{ location_id: [2, 1] value: 64 }, { location_id: 1 value: 8 }]
	END
	same "$("$CALLBLAME" --format json --names full given.pb | rows allocations leaked)" "work=64 main=8"
}

@test "sample types have the names that stores accept" {
	printf 'p 7 1.5: %s: \n\t1 f\n\n' cpu-clock:u cpu_clock:u | "$CALLBLAME" pprof -o events.pb.gz -
	same "$(go tool pprof -raw events.pb.gz | sed -n '/^Samples:/{n;p}')" \
		"cpu_clock_u_samples/count[dflt] cpu_clock_u_samples_1/count"

	compile allocators allocators.cc -O0
	"$CALLBLAME" run --report pprof -o run.pb.gz -- ./allocators
	has "$(go tool pprof -raw run.pb.gz)" $'Samples:\nalloc_objects/count alloc_space/bytes inuse_space/bytes '
	run -0 --separate-stderr "$CALLBLAME" --format json run.pb.gz
	for pair in alloc_objects:calls alloc_space:bytes inuse_space:leaked; do
		agree "$(go_top run.pb.gz -sample_index="${pair%:*}" -unit=B | awk '{ sum += $(NF - 1) } END { print sum + 0 }')" \
			"$(total allocations "${pair#*:}" <<<"$output")"
	done
}

@test "a profile with an amount and no count is ranked by that amount" {
	encode >given.pb <<-END
		string_table: ["", "wall", "milliseconds", "main", "malloc"]
		sample_type { type: 1 unit: 2 }
		function [{ id: 9 name: 3 }, { id: 5 name: 4 }]
		location { id: 70 line [{ function_id: 5 }, { function_id: 9 }] }
		sample { location_id: 70 value: 2 }
	END
	same "$("$CALLBLAME" --format json given.pb | jq -c '.tables[0].rows')" \
		'[{"name":"main","time":2000000}]'
}

@test "what is left out of another tool's profile is noted" {
	given 'location { id: 2 address: 4096 } drop_frames: 4
		sample { location_id: [2, 1] value: 7 label { key: 4 str: 4 } }'
	run -0 --separate-stderr "$CALLBLAME" folded given.pb
	same "$output" "main;[unknown] 7"
	has "$stderr" "no function name"
	has "$stderr" "labels other than"
	has "$stderr" "drop_frames"
}

@test "a saved lossy recording still fails check" {
	cp -r "$BATS_FILE_TMPDIR/shop.data" cut.data
	"$CALLBLAME" check --budget budget --update cut.data
	"$CALLBLAME" pprof -o whole.pb.gz cut.data
	"$CALLBLAME" check --budget budget whole.pb.gz

	truncate -s -5 cut.data/[0-9]*.dat
	"$CALLBLAME" pprof -o cut.pb.gz cut.data
	"$CALLBLAME" pprof -o again.pb.gz cut.pb.gz
	run -2 --separate-stderr "$CALLBLAME" check --budget budget again.pb.gz
	has "$stderr" "cut"
}

@test "a profile in format 1 still opens" {
	saved=$ROOT/tests/data/format-1.pb.gz
	run -0 --separate-stderr "$CALLBLAME" --format json --by thread "$saved"
	same "$(rows malloc <<<"$output")" $'wrap=90\ninvoice=10'
	same "$(rows malloc bytes <<<"$output")" $'wrap=3600\ninvoice=50000'
	has "$("$CALLBLAME" top --value time "$saved")" "shop"
}

@test "a newer format is refused" {
	given 'string_table: "#callblame format 4" comment: 5'
	refused given.pb "a newer callblame saved this profile, in format 4"
}

@test "a value that a later release has added is left out" {
	given 'string_table: ["#callblame format 3", "#callblame column 0 sampled samples cpu", "#callblame column 1 sampled joy cpu"]
		comment: [5, 6, 7] sample_type { type: 4 unit: 2 } sample { location_id: 1 value: [2, 9] }'
	run -0 "$CALLBLAME" folded given.pb
	has "$output" "main 2"
	has "$output" "the value 'joy' is left out"
}

@test "each kind of damage is named" {
	while IFS='|' read -r fields message; do
		given "$fields"
		refused given.pb "$message"
	done <<-'END'
		sample { location_id: 1 value: -1 }|sample 1: a negative value, -1
		sample { location_id: 1 value: [1, 2] }|2 values for 1 sample types
		sample { location_id: 2 value: 1 }|no location 2
		sample { location_id: 0 value: 1 }|no location 0
		sample { location_id: 1 value: 1 label { key: 5 } }|no string 5
		sample { location_id: 2 value: 1 } location { id: 2 mapping_id: 3 }|no mapping 3
		sample { location_id: 2 value: 1 } location { id: 2 line { function_id: 4 } }|no function 4
		sample { value: [9223372036854775807] } sample { value: 9223372036854775807 } sample { value: 2 }|too large
		sample_type { type: 1 unit: 2 }|two sample types are named samples
		sample_type { type: -1 }|no string -1
		location { id: 1 }|two locations have the id 1
		function { name: 3 }|a function has no id
		string_table: "a\000b"|NUL
		string_table: "#callblame format 1" comment: 5|no comment says what sample type 0 holds
		string_table: ["#callblame format 1", "#callblame column 1 trace calls "] comment: [5, 6]|a damaged comment
	END
}

@test "files joined with cat are refused, not misread" {
	echo 'main;a 2' | "$CALLBLAME" pprof -o one.pb.gz -
	cat one.pb.gz one.pb.gz >both.pb.gz
	refused both.pb.gz "name each file"
}

@test "the deepest stack is read, and one frame more is refused" {
	given "sample { value: 1 location_id: [$(yes 1 | head -n 65536 | paste -sd,)] }"
	same "$("$CALLBLAME" pprof given.pb | "$CALLBLAME" folded - | tr ';' '\n' | wc -l)" 65536
	given "location { id: 2 $(yes 'line { function_id: 1 }' | head -n 32768) }
		sample { value: 1 location_id: [2, 2, 1] }"
	refused given.pb "over the limit of 65536 frames"
}

# bats test_tags=once
@test "endless input is refused within a cap on memory" {
	ulimit -v 400000
	run -2 timeout 60 "$CALLBLAME" --from pprof <(yes $'\x12\x02\x10' | tr '\n' '\1')
	has "$output" "over the limit of 16777216 entries"
	run -2 timeout 60 "$CALLBLAME" --from pprof <(printf '\x32\x80\x80\x80\x01' && yes)
	has "$output" "over the limit of 1048576 bytes"
	# A field that pprof does not have, of 16,384 bytes.
	run -2 timeout 60 "$CALLBLAME" --from pprof <(yes $'\xfa\x7f\x80\x80\x01'"$(printf %16383s '')")
	has "$output" "over the limit of 1073741824 bytes once unpacked"
}
