#!/usr/bin/env bats
# What `callblame run` gets right only through callblame-preload.so.
# shellcheck disable=SC2154 # `run` sets stderr

load common
load run

# spare_bytes FILE: how many lie between the end of its code and the next page.
spare_bytes() {
	local start size
	read -r start size < <(readelf -lW "$1" | awk '$1 == "LOAD" && / R E / { print $3, $6 }')
	echo $((-(start + size) & 4095))
}

# cramped OUTPUT SOURCE [FLAG...]: builds it with no room for uftrace's trampoline.
cramped() {
	local padding=0
	for _ in measure pad; do
		printf '.text\n.skip %d\n.section .note.GNU-stack\n' $((padding + 16)) >padding.s
		compile "$@" padding.s
		padding=$(($(spare_bytes "$1") / 16 * 16))
	done
	same "$padding" 0
}

@test "every way of unwinding runs each cleanup once, and keeps the stack right" {
	local compiler flags
	for compiler in g++ clang++; do
		for flags in -O0 -O2 "-O2 -pg" "-O2 -finstrument-functions" "-O2 -fno-plt" \
			"-O2 -static-libstdc++"; do
			# shellcheck disable=SC2086 # a list of words
			COMPILER=$compiler compile unwinding unwinding.cc $flags
			record 0 --watch calloc -- ./unwinding
			same "$compiler $flags: $(head -1 <<<"$stderr"), $(rows calloc <<<"$output")" \
				"$compiler $flags: 12 cleanups, catcher=14 recurses=2 leaving_thread=1 main=1"
			lacks "$stderr" warning
			# Only these builds hold a function that uftrace cannot patch, and get a note.
			[[ $flags == *static* || "$compiler $flags" == clang*no-plt ]] ||
				same "$stderr" "12 cleanups"
		done
	done
}

@test "a thread that exits is not taken for a cut trace" {
	local flag way
	for flag in -O2 -pg -finstrument-functions; do
		compile exits thread_exit.c "$flag"
		for way in posix c11; do
			record 0 --watch calloc -- ./exits "$way"
			same "$flag $way: $(rows calloc <<<"$output")$stderr" "$flag $way: leaves=1 main=1"
		done
	done
}

@test "calls that go around the PLT count once, with their sizes" {
	local flags
	for flags in -O2 "-O2 -fno-plt" "-O2 -fno-pie -no-pie" "-O2 -Wl,-z,now" "-O0 -pg -fno-plt"; do
		# shellcheck disable=SC2086 # a list of words
		compile pointers pointers.c $flags
		record 0 --watch malloc -- ./pointers
		same "$flags: $(rows malloc <<<"$output"), $(rows malloc bytes <<<"$output")$stderr" \
			"$flags: by_name=1 by_pointer=1 by_table=1, by_name=4 by_pointer=2 by_table=1"
	done
}

@test "code that ends at a page boundary is traced, and its constants survive" {
	local flags
	cramped libpuppet.so puppet_library.c -O2 -shared -fPIC
	for flags in -pie -no-pie -Wl,-z,noseparate-code; do
		cramped puppet puppet.c -O2 "$flags" -fPIC -L. -Wl,--no-as-needed,-rpath,"$PWD" -lpuppet
		record 0 --watch malloc -- ./puppet library
		same "$flags: $(rows malloc <<<"$output")$stderr" "$flags: in_library=6 first=5"
	done
	cramped unwinding unwinding.cc
	record 0 --watch calloc -- ./unwinding
	same "$stderr" "12 cleanups"
}
