#!/usr/bin/env bats
# Code that a runtime made, under `callblame run`.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common
load run

# with_map COMMAND...: records a program that writes /tmp/perf-PID.map, and then removes that.
with_map() {
	local options=()
	while [[ $1 != -- ]]; do options+=("$1") && shift; done
	# shellcheck disable=SC2016 # for the inner shell
	record 0 --watch allocations "${options[@]}" -- sh -c 'echo $$ >pid; exec "$@"' - "${@:2}"
	rm "/tmp/perf-$(<pid).map"
}

@test "trampolines are named from a map that is written last, and unwound with or without a frame" {
	compile program trampolines.c -O1 -fomit-frame-pointer
	with_map --focus builtin --depth 9 -- ./program
	same "$(table)" "builtin <- py::inner <- evaluate <- py::outer <- main=3"
	with_map --focus builtin --own 'py::*' -- ./program
	same "$(table)" "py::inner=3"
}

@test "a map that is older than the run names nothing" {
	compile program trampolines.c -O1 -fomit-frame-pointer
	with_map --focus builtin --depth 9 -- ./program stale
	same "$(table)" "builtin <- [unknown] <- evaluate <- [unknown] <- main=3"
}

@test "node's allocations are blamed on the script's function" {
	echo 'function hoard() { return new ArrayBuffer(100000) }
		globalThis.kept = [hoard(), hoard(), hoard()]' >script.js
	with_map --own '*hoard*' --focus 'calloc' -- \
		node --perf-basic-prof --interpreted-frames-native-stack script.js
	same "$(jq -r '.tables[0].rows[] | select(.name | test("hoard")).bytes' <<<"$output")" 300000
}

@test "Java's are blamed on the compiled method" {
	javac -d . "$PROGRAMS/Native.java" 2>/dev/null
	with_map --own '*Native.loseBuffer*' --focus 'Unsafe_AllocateMemory*' -- java -Xcomp \
		-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit \
		-XX:CompileCommand='compileonly,Native::*' -XX:CompileCommand='dontinline,Native::*' Native
	same "$(table leaked)" "void Native.loseBuffer()=2000000"
}

@test "a cgo call is followed back to its Go caller" {
	GOCACHE=$BUILD/go-cache go build -o program "$PROGRAMS/cgo.go"
	record 0 --watch allocations --depth 3 --focus main.main -- ./program
	same "$(table)" "main.loseName <- main.main=100 tidy <- main.callTidy <- main.main=50"
	same "$(table leaked)" "main.loseName <- main.main=2000"
}

@test "cgo's own C code takes the blame where no Go caller is known" {
	printf '%s\n' '[unknown];runtime.asmcgocall;_cgo_1_Cfunc__Cmalloc;malloc 4' \
		'runtime.main;runtime.asmcgocall;_cgo_try_pthread_create;pthread_create;_dl_allocate_tls;malloc 2' \
		'main.main;[unknown];runtime.asmcgocall;_cgo_1_Cfunc__Cmalloc;malloc 1' >stacks
	run -0 --separate-stderr "$CALLBLAME" --watch malloc --format json stacks
	same "$(table samples malloc)" "[unknown] <- main.main=1 _cgo_1_Cfunc__Cmalloc=4 _cgo_try_pthread_create=2"
}

@test "where an interpreter takes the blame, a note names the flags to give" {
	run -0 --separate-stderr "$CALLBLAME" run -- /usr/bin/python3 -c 'import json'
	has "$stderr" "give it -X perf (from 3.12 on), and give callblame --own 'py::*'"
	run -0 --separate-stderr "$CALLBLAME" run --own 'Py*' -- /usr/bin/python3 -c 'import json'
	lacks "$stderr" "-X perf"
}
