# The callers that perf's own stacks leave out.
# shellcheck disable=SC2154 # bats sets stderr

load common
load perf

allocator_probes() {
	local field=$1 form
	probe "$LIBC" "malloc $field size=%di:u64" "calloc $field count=%di:u64 size=%si:u64" \
		"realloc $field size=%si:u64" "reallocarray $field nmemb=%si:u64 size=%dx:u64" \
		"memalign $field size=%si:u64" "aligned_alloc $field size=%si:u64" \
		"posix_memalign $field size=%dx:u64"
	local definitions=()
	for form in _Zn{w,a}m{,St11align_val_t}{,RKSt9nothrow_t}; do
		definitions+=("$form $field size=%di:u64")
	done
	probe "$LIBSTDCXX" "${definitions[@]}"
}

# cases VALUE <JSON: the distinct values of the rows that allocate once, and how many have each.
cases() {
	jq -r --arg value "$1" '.tables[] | select(.title == "allocations") |
		[.rows[] | select((.name | startswith("use_")) and .name != "use_two") | .[$value]] |
		group_by(.) | map("\(length)x\(.[0])") | join(" ")'
}

@test "a plain -g probe blames the true caller, or nobody" {
	compile program perf_callers.c -O0
	probe "$LIBC" malloc
	record_probes -g ./program
	same "$(dlfilter | rows malloc)" \
		"direct=7 [unknown] <- main=5 [unknown] <- above_helper=3 [unknown] <- above_wrapper=2"
	same "$(dlfilter recover=no | rows malloc)" "main=17"
	agree "$("$CALLBLAME" --format json | jq -c .tables)" "$(dlfilter | jq -c .tables)"
}

@test "a caller field names them all, with sizes" {
	compile program perf_callers.c -O0
	probe "$LIBC" "malloc size=%di:u32 $CALLER"
	record_probes -g ./program
	same "$(dlfilter | rows malloc)" "direct=7 by_pointer=5 helper=3 wrapper=2"
	same "$(dlfilter | rows malloc bytes)" "direct=70 by_pointer=100 helper=90 wrapper=80"
	has "$(dlfilter depth=3 | rows malloc)" "helper <- above_helper <- main=3"
	has "$(dlfilter depth=3 | rows malloc)" "wrapper <- above_wrapper <- main=2"
}

@test "the plugin blames a call through a pointer on its maker, and marks it" {
	compile program pointers.c -O2 -g
	probe "$LIBC" "malloc $CALLER"
	record_probes -g ./program
	same "$(dlfilter | rows malloc line)" "by_name=23 by_pointer=18 by_table=12"
	same "$(dlfilter | rows malloc indirect)" "by_name=null by_pointer=true by_table=true"
}

@test "a caller field does without -g, and says what is missing" {
	compile program perf_callers.c -O0
	probe "$LIBC" "malloc $CALLER"
	record_probes ./program
	run -0 --separate-stderr dlfilter
	same "$(rows malloc <<<"$output")" "direct=7 by_pointer=5 helper=3 wrapper=2"
	has "$stderr" "only direct callers are known"
}

@test "recursion is neither doubled nor lost, whether or not the kernel adds the caller" {
	local protection field
	for protection in none full; do
		compile program perf_callers.c -O0 -fcf-protection=$protection
		for field in "" "$CALLER"; do
			probe ./program "probed $field"
			record_probes -g ./program
			agree "$("$CALLBLAME" folded | sed 's/.*;main;//' | xargs)" \
				"$(printf 'above_probed;%s 1\n' probed{,\;probed,\;probed\;probed} | xargs)"
			perf probe -q -d "$GROUP:*"
		done
	done
}

@test "a return probe names the probed function, and is no second allocation" {
	compile program perf_callers.c -O0
	probe "$LIBC" malloc%return
	record_probes -g ./program
	same "$(dlfilter | rows malloc)" "direct=7 by_pointer=5 helper=3 wrapper=2"
	probe "$LIBC" malloc
	record_probes -g ./program
	same "$(dlfilter | total allocations)" 17
}

@test "each allocation counts once, with caller fields" {
	compile program perf_allocators.cc -O0
	allocator_probes "$CALLER"
	record_probes -g ./program
	dlfilter >result.json
	same "$(cases calls <result.json)" 13x1
	same "$(cases bytes <result.json)" 13x64
	same "$(row allocations use_two <result.json)" 2
	# One more is libstdc++'s emergency pool.
	same "$(total allocations <result.json)" 16
}

@test "each allocation counts once, with plain probes" {
	compile program perf_allocators.cc -O0
	allocator_probes ""
	record_probes -g ./program
	run -0 --separate-stderr dlfilter
	same "$(cases calls <<<"$output")" 13x1
	same "$(row allocations use_two <<<"$output")" 2
	same "$(total allocations <<<"$output")" 16
	has "$stderr" "may have come from another allocator"
}

@test "each allocation counts once, with DWARF stacks" {
	compile program perf_allocators.cc -O0
	allocator_probes ""
	record_probes --call-graph dwarf,2048 ./program
	"$CALLBLAME" --top 0 --format json >result.json
	same "$(cases calls <result.json)" 13x1
	same "$(total allocations <result.json)" 16
}

@test "the probes of a callblame_ group are one event, and calloc without a count has no size" {
	GROUP=callblame_test$BASHPID
	compile program perf_allocators.cc -O0
	probe "$LIBC" "calloc $CALLER size=%si:u64" "memalign $CALLER" "aligned_alloc $CALLER"
	record_probes -g ./program
	dlfilter watch=calloc,memalign >result.json
	same "$(jq '[.tables[].event] | unique | length' result.json)" 1
	same "$(rows calloc bytes <result.json)" "use_calloc=null"
	same "$(row memalign use_memalign <result.json)" 1
}

@test "placement new is not counted, though perf prints it as operator new" {
	compile program perf_allocators.cc -O0
	probe ./program _ZnwmPv
	probe "$LIBSTDCXX" _Znwm
	record_probes -g ./program
	has "$(perf script)" "use_placement"
	rm program
	run -0 --separate-stderr dlfilter
	has "$output" '"use_new"'
	lacks "$output" use_placement
}

@test "an optimised program is blamed as DWARF blames it" {
	local program
	program=$(json_program -O2 -fno-omit-frame-pointer)
	probe "$LIBSTDCXX" _Znwm
	record_probes -m 32M --call-graph dwarf,2048 -o dwarf.data "$program" "$JSON_FILE"
	record_probes -m 4M -g "$program" "$JSON_FILE"
	local top='.tables[0] | [.totals, .rows[:3]]'
	agree "$(dlfilter | jq -c "$top")" "$("$CALLBLAME" dwarf.data --format json | jq -c "$top")"
}

@test "two libraries at one address keep their own names" {
	compile program perf_busy.c -O0
	compile first.so perf_busy.c -O0 -shared -fPIC -DLIBRARY=in_first
	compile other.so perf_busy.c -O0 -shared -fPIC -DLIBRARY=in_other
	probe "$LIBC" malloc
	record_probes -g ./program libraries
	same "$(dlfilter | row malloc in_first)" 3
	same "$(dlfilter | row malloc in_other)" 4
}

@test "samples in a function with no frame get their caller too" {
	keep_to_one_cpu
	compile program perf_busy.c -O0
	record -g -e cpu-clock:u ./program
	local samples
	samples=$(perf script -G -F ip,sym | grep -c ' spin$')
	same "$(dlfilter watch=spin | rows spin samples)" "heavy=$samples"
	same "$(dlfilter watch=spin recover=no | rows spin samples)" "main=$samples"
}

@test "wrappers are the same under perf" {
	compile program wrappers.c -O1 -g -fno-omit-frame-pointer
	probe "$LIBC" "malloc $CALLER"
	record_probes -g ./program
	same "$(dlfilter skip=wrappers | rows malloc)" \
		"parse=120 load=90 keeps=24 make_table=16 node_alloc=8 uses_scratch=2"
	has "$(perf script --dlfilter "$PLUGIN")" "through wrappers"
}
