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

@test "a stripped file's functions are named from .gnu_debugdata" {
	compile program pointers.c -O2
	objcopy --only-keep-debug program symbols
	xz symbols
	objcopy --strip-all --add-section .gnu_debugdata=symbols.xz program named
	record 0 -- ./named
	same "$(table)" "by_name=1 by_pointer=1 by_table=1"
	truncate -s 100 symbols.xz
	objcopy --strip-all --add-section .gnu_debugdata=symbols.xz program damaged
	record 0 -- ./damaged
	same "$(table | grep -o 'damaged+0x[0-9a-f]*=1' | wc -l)" 3
}

@test "a basic-block section is a part of its function" {
	clang -O2 -fbasic-block-sections=all -o program -xc - <<<'#include <stdlib.h>
		void *volatile kept;
		int main(int argc, char **argv) {
			for (int i = 0; i < 30 * argc; i++)
				kept = i % 3 ? calloc(1, 20) : malloc(10);
		}'
	has "$(nm program)" main.__part.1
	record 0 --watch allocations,main -- ./program
	same "$(table)" main=30
	same "$(total main <<<"$output")" 1
}

@test "a library that is linked at a base other than 0 is named and watched" {
	local base
	for base in 0x10000000 0x7e0000000000; do
		gcc -g -shared -fPIC -Wl,-Ttext-segment=$base -o libbased.so -xc - <<<'#include <stdlib.h>
			void *based(void) { return malloc(5); }'
		gcc -o program -xc - -xnone ./libbased.so <<<'void *based(void); int main(void) { return !based(); }'
		record 0 --watch allocations,based --depth 2 -- ./program
		same "$(table) $(table line) $(table calls based)$stderr" "based <- main=1 based <- main=2 main=1"
	done
}

@test "libgcc's unwinder in a static program is passed through" {
	needs_root "it adds probes"
	g++ -static -o program -xc++ - <<<'int main() { try { throw 1; } catch (int) {} }'
	record 0 --perf --watch allocations --focus _Unwind_Find_FDE -- ./program
	same "$(table)" main=2
}

@test "SOURCE points at no line of a file that changed after the build" {
	printf '#include <stdlib.h>\nint main(void) { return !malloc(1); }\n' >main.c
	gcc -g -o program main.c
	run -0 "$CALLBLAME" run --source 1 --keep saved.pb.gz -- ./program
	has "$output" ">     2  int main"
	lacks "$output" "changed after the build"
	sed -i '1i // A new first line.' main.c
	touch -d '1 minute' main.c
	for _ in built rebuilt; do
		run -0 "$CALLBLAME" --source 1 saved.pb.gz
		has "$output" "(this file changed after the build"
		lacks "$output" ">     2"
		gcc -g -o program main.c
	done
}
