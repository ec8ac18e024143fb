#!/usr/bin/env bats
# Debug information in all the places and forms in which it is kept.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load lines

setup_file() {
	export WHOLE=$BATS_FILE_TMPDIR/whole OTHER=$BATS_FILE_TMPDIR/other EXPECTED
	compile "$WHOLE" inlining.cc -O2 -g
	compile "$OTHER" inlining.cc -O1 -g
	EXPECTED=$(expected_places)
}

teardown() {
	[[ -z ${SERVER-} ]] || kill "$SERVER"
}

# separate PROGRAM: makes ./program, stripped, with a link to ./program.debug.
separate() {
	objcopy --only-keep-debug --compress-debug-sections "$1" program.debug
	objcopy --strip-all --add-gnu-debuglink=program.debug "$1" program
}

# unplaced ARG...: the report is whole, but no row has a file.
unplaced() {
	run -0 --separate-stderr "$CALLBLAME" --watch allocations --top 0 --format json "$@"
	same "$(total allocations <<<"$output"): $(places <<<"$output")" "57: "
}

@test "DWARF 4, compressed sections and split DWARF give the same rows" {
	local flags
	for flags in "g++ -gdwarf-4 -gz" "g++ -gsplit-dwarf" "clang++ -gsplit-dwarf"; do
		# shellcheck disable=SC2086 # several flags
		COMPILER=${flags%% *} compile program inlining.cc -O2 -g ${flags#* }
		same "$flags: $(placed -- ./program)" "$flags: $EXPECTED"
	done
	rm ./*.dwo
	run -0 --separate-stderr "$CALLBLAME" run -- ./program
	has "$stderr" "lacks inlined frames, since"
	has "$stderr" ".dwo is missing"
}

@test "sections that zstd has compressed give the same rows" {
	objcopy --compress-debug-sections=zstd "$WHOLE" program
	has "$(readelf -t program)" ZSTD
	same "$(placed -- ./program)" "$EXPECTED"
}

@test "with no .dwo, a line from a standard header does not move the blame" {
	g++ -x c++ -O2 -g -gsplit-dwarf -o program - <<-'EOF'
		#include <vector>
		__attribute__((noipa)) std::vector<int> make(int size) { return std::vector<int>(size); }
		int main() { return make(9)[0]; }
	EOF
	rm ./*.dwo
	same "$("$CALLBLAME" run --focus main --format json -- ./program | rows allocations)" make=1
}

@test "so does what dwz has moved to a shared file" {
	cp "$WHOLE" program
	cp "$OTHER" other
	dwz -m shared.debug -r program other
	same "$(placed -- ./program)" "$EXPECTED"
	cp "$OTHER" shared.debug
	run -0 --separate-stderr "$CALLBLAME" run -- ./program
	has "$stderr" "the file that dwz made for it is missing, or another build's"
}

# shellcheck disable=SC2016 # $0 is for the inner shell
@test "a program that is replaced before the report keeps its lines" {
	local ending
	for ending in 'rm program' 'cp "$0" new && mv new program' 'cp "$0" program' 'strip program'; do
		cp "$WHOLE" program
		same "$ending: $(placed -- sh -c "./program && $ending" "$OTHER")" "$ending: $EXPECTED"
	done
	separate "$WHOLE"
	same "$(placed -- sh -c './program && rm program && : >program.debug')" "$EXPECTED"
	objcopy --only-keep-debug "$WHOLE" program.debug
	objcopy --strip-debug --add-gnu-debuglink=program.debug "$WHOLE" program
	run -0 --separate-stderr "$CALLBLAME" run -- sh -c './program && rm program program.debug'
	has "$stderr" "it was replaced while it ran, and its debug file is not found"
}

@test "builds with no id that take turns at one path each have their own lines" {
	local name
	printf '#include <stdlib.h>\nint main(void) { free(malloc(1)); }\n' >first.c
	printf '#include <stdlib.h>\n\nint main(void) { free(malloc(1)); }\n' >second.c
	for name in first second; do gcc -g -fno-builtin -Wl,--build-id=none -o $name $name.c; done
	same "$(placed --granularity line -- sh -c \
		'cp first program && ./program && cp second program && ./program && ./program')" \
		"main:3=2@second.c:3 main:2=1@first.c:2"
}

@test "a debug link is followed, and its symbols can be watched" {
	separate "$WHOLE"
	same "$(placed -- ./program)" "$EXPECTED"
	mkdir .debug
	mv program.debug .debug
	run -0 --separate-stderr "$CALLBLAME" run --watch by_tail_call --format json -- ./program
	same "$(rows by_tail_call <<<"$output")" "main::{lambda}::operator()=7"
}

@test "with no build id, the link's checksum decides" {
	compile whole inlining.cc -O2 -g -Wl,--build-id=none
	separate whole
	same "$(placed -- ./program)" "$EXPECTED"
	echo >>program.debug
	unplaced run -- ./program
}

@test "a function with no symbol is one row, and gets its name once the debug file is there" {
	local start
	separate "$WHOLE"
	mv program.debug later
	run -0 --separate-stderr "$CALLBLAME" run --format json --keep kept.pb.gz -- ./program
	start=$(nm "$WHOLE" | awk '$3 == "main" { sub(/^0*/, "", $1); print $1 }')
	same "$(rows allocations <<<"$output" | grep -o "program+0x$start=")" "program+0x$start="

	objcopy --only-keep-debug "$OTHER" program.debug
	unplaced kept.pb.gz
	mv later program.debug
	same "$(reread kept.pb.gz)" "$EXPECTED"
	cp "$OTHER" program
	unplaced kept.pb.gz
}

@test "libc's debug file is found by its build id, and opened only if its frames are shown" {
	local debug
	debug=$(build_id "$(gcc -print-file-name=libc.so.6)")
	has "$(placed --skip none --focus shop::label -- "$WHOLE")" "strdup=4@strdup.c:"
	# LeakSanitizer cannot run under ptrace.
	ASAN_OPTIONS=detect_leaks=0 strace -o opened -e trace=file "$CALLBLAME" run -- "$WHOLE"
	has "$(<opened)" "$WHOLE"
	lacks "$(<opened)" "${debug:2}.debug"
}

@test "debuginfod is asked only when DEBUGINFOD_URLS is set" {
	local id port=
	id=$(build_id "$WHOLE")
	separate "$WHOLE"
	mkdir -p "served/buildid/$id"
	mv program.debug "served/buildid/$id/debuginfo"
	cp program "served/buildid/$id/executable"
	python3 -u -m http.server --bind 127.0.0.1 --directory served 0 >server.out 2>server.log 3>&- &
	SERVER=$!
	while [[ -z $port ]] && kill -0 "$SERVER"; do
		sleep 0.05
		port=$(sed -nE 's/.* port ([0-9]+) .*/\1/p' server.out)
	done
	export DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1

	unplaced run --keep kept.pb.gz -- ./program
	same "$(<server.log)" ""
	same "$(DEBUGINFOD_URLS=http://127.0.0.1:$port placed -- ./program)" "$EXPECTED"
	rm program
	same "$(DEBUGINFOD_URLS=http://127.0.0.1:$port reread kept.pb.gz)" "$EXPECTED"
	unplaced kept.pb.gz
}

@test "damaged debug information changes no count" {
	local section
	for section in info abbrev line str rnglists; do
		objcopy --dump-section .debug_$section=bytes "$WHOLE" program
		{ head -c 200 bytes && tail -c +201 bytes | tr '\1-\10' '\370-\377'; } >damaged
		objcopy --update-section .debug_$section=damaged program
		run -0 --separate-stderr "$CALLBLAME" run --format json -- ./program
		same "$section $(total allocations <<<"$output")" "$section 57"
	done
}
