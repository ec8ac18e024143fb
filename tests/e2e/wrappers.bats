# SKIP=wrappers, and the table that looks through them.
# shellcheck disable=SC2154 # bats sets stderr

load common
load uftrace

setup_file() {
	compile "$BATS_FILE_TMPDIR/wrappers" wrappers.c -O2 -g
}

THROUGH="parse=120 load=90 keeps=24 make_table=16 node_alloc=8 uses_scratch=2"

# recorded PROGRAM [FLAG...]: the rows of `allocations`.
recorded() {
	"$CALLBLAME" run --format json --top 0 "${@:2}" -- "$1" | rows allocations
}

@test "wrappers are told by their code, from each compiler and level" {
	local compiler level
	for compiler in gcc clang; do
		for level in -O0 -O1 -Os; do
			COMPILER=$compiler compile program wrappers.c "$level"
			same "$(recorded ./program --skip wrappers)" "$THROUGH"
		done
	done
	same "$(recorded "$BATS_FILE_TMPDIR/wrappers" --skip wrappers)" "$THROUGH"
}

@test "wrappers are found with no symbols, and in another library" {
	compile libwrappers.so wrappers.c -O2 -fPIC -shared
	gcc -o program -L. -lwrappers -Wl,-rpath,"$PWD"
	same "$(recorded ./program --skip wrappers)" "$THROUGH"
	strip -o stripped "$BATS_FILE_TMPDIR/wrappers"
	same "$(recorded ./stripped --skip wrappers | grep -o '=[0-9]*' | xargs)" "=120 =90 =24 =16 =8 =2"
}

@test "a block may come back through memory, and a wrapper may leave by a jump, in any module" {
	local build expected="jumps=40 aligns=20 fixed=2 keeps=1"
	for build in "gcc -O0" "gcc -O2" "gcc -Os -fno-plt" "clang -O0" "clang -O2"; do
		read -ra flags <<<"${build#* }"
		export COMPILER=${build%% *}
		compile whole wrappers_apart.c "${flags[@]}"
		compile libapart.so wrappers_apart.c "${flags[@]}" -DLIBRARY -fPIC -shared
		compile program wrappers_apart.c "${flags[@]}" -DPROGRAM -L. -lapart -Wl,-rpath,"$PWD"
		same "$build: $(recorded ./whole --skip wrappers)" "$build: $expected"
		same "$build: $(recorded ./program --skip wrappers)" "$build: $expected"
	done
}

@test "a block may come back in a struct, in registers or in memory" {
	local compiler level
	for compiler in gcc clang; do
		for level in -O0 -O1 -O2 -Os; do
			COMPILER=$compiler compile program wrappers_struct.c "$level"
			same "$compiler $level: $(recorded ./program --skip wrappers)" \
				"$compiler $level: by_memory=32 by_second=16 by_first=8 keeps=4 initialises=2 grows=1"
		done
	done
}

@test "a saved profile knows a library that left no frame" {
	echo 'void *malloc(unsigned long); void *get(unsigned long size) { return malloc(size); }' |
		gcc -x c -O2 -fPIC -shared -o libget.so -
	echo 'void *get(unsigned long); int main(void) { return !get(1); }' |
		gcc -x c -o program - -L. -lget -Wl,-rpath,"$PWD"
	same "$(recorded ./program --keep kept.pb.gz)" get=1
	same "$("$CALLBLAME" --format json --skip wrappers kept.pb.gz | rows allocations)" main=1
}

@test "wrappers are the same under uftrace" {
	compile program wrappers.c -O2 -pg -fno-optimize-sibling-calls
	record ./program
	both --skip wrappers
	# uftrace does not see the 20 calls through a pointer.
	same "$(rows allocations <<<"$output")" "${THROUGH/load=90/load=70}"
	same "$(plugin | grep '^alloc')" $'allocations through wrappers\nallocations'
}

@test "no filter changes what a wrapper is, and OWN does not keep one" {
	"$CALLBLAME" run --keep kept.pb.gz -- "$BATS_FILE_TMPDIR/wrappers" >/dev/null
	run -0 --separate-stderr "$CALLBLAME" --format json --skip wrappers --focus tracked kept.pb.gz
	same "$(rows allocations <<<"$output")" "load=30"
	run -0 --separate-stderr "$CALLBLAME" --format json --skip wrappers --own 'file:*.c' kept.pb.gz
	same "$(rows allocations <<<"$output")" "$THROUGH"
}

@test "the text and the page start with the table through wrappers, and its flag gives it" {
	"$CALLBLAME" run --keep kept.pb.gz -- "$BATS_FILE_TMPDIR/wrappers" >text
	same "$(grep '^alloc' text)" $'allocations through wrappers\nallocations'
	sed -n '/through wrappers/,/TOTAL/p' text | tail -n +2 >added
	has "$(<text)" "to keep this view: --skip runtime,wrappers"
	agree "$("$CALLBLAME" --skip runtime,wrappers kept.pb.gz | sed -n '2,/TOTAL/p')" "$(cat added)"

	"$CALLBLAME" -o page.html kept.pb.gz
	has "$(page_data page.html)" "to keep this view: --skip runtime,wrappers"
	run -0 --separate-stderr "$CALLBLAME" --format json kept.pb.gz
	same "$(rows allocations <<<"$output")" "grab=240 hooked=20"
	lacks "$output" "through wrappers"
}

@test "with no code to read the name decides, and the table appears only where wrappers hide the answer" {
	printf '%s\n' 'main;parse;xmalloc;malloc 9' 'main;load;Arena::Allocate;g_strdup;malloc 7' \
		'main;alloc_node;malloc 5' 'main;preallocate;malloc 3' 'main;dealloc;malloc 2' >stacks
	run -0 --separate-stderr "$CALLBLAME" --format json --skip wrappers stacks
	same "$(rows malloc samples <<<"$output")" "parse=9 load=7 alloc_node=5 preallocate=3 dealloc=2"
	has "$("$CALLBLAME" --skip 'runtime, Pool::*' stacks)" "--skip 'runtime,wrappers,Pool::*'"
	lacks "$("$CALLBLAME" --skip none stacks)" wrappers
	echo 'main;render;malloc 60' >>stacks
	lacks "$("$CALLBLAME" stacks)" wrappers
}
