#!/usr/bin/env bats
# Every compiler, linker and kind of PLT gives the same table.
# shellcheck disable=SC2154 # `run` sets output and stderr

load common
load run

# same_table COMPILER LINKER [FLAG...]: the object is compiled once for each set of code flags.
same_table() {
	local code object
	for code in -fplt -fno-plt -flto; do
		# lld cannot read gcc's intermediate code.
		[[ "$1 $2 $code" != "g++ lld -flto" ]] || continue
		object=$(COMPILER=$1 sample linked.cc -g -O2 -c $code)
		"$1" -g -O2 $code -fuse-ld="$2" -Wl,--build-id "${@:3}" -o program -x none "$object"
		record 0 --watch 'allocations,operator new[]' --focus main -- ./program
		lacks "$stderr" warning
		same "$* $code: $(table) $(table calls 'operator new[]')" \
			"$* $code: by_array=4 by_libc=2 by_name=1 by_new=3 by_pointer=6 wrapper=5 by_array=4"
		same "$* $code: $(table line) $(indirect)" \
			"$* $code: by_array=27 by_libc=17 by_name=12 by_new=22 by_pointer=37 wrapper=32 by_pointer"
	done
}

each_build() {
	local compiler binding
	for compiler in g++ clang++; do
		for binding in lazy now; do
			same_table $compiler "$@" -Wl,-z,$binding
		done
	done
}

@test "bfd" {
	each_build bfd
}

@test "gold" {
	each_build gold
}

@test "lld" {
	each_build lld
}

@test "lld with retpolines in its PLT" {
	each_build lld -Wl,-z,retpolineplt
}

@test "mold" {
	each_build mold
}

@test "a build id is found in a note segment that is aligned to 8 bytes, as newer molds make" {
	compile program pointers.c -g -O2 -Wl,--build-id
	python3 - <<-'END'
		import struct
		image = bytearray(open("program", "rb").read())
		first, size, count = struct.unpack_from("<Q14xHH", image, 32)
		notes = [at for at in range(first, first + size * count, size) if image[at:at + 4] == b"\4\0\0\0"]
		# The ABI tag has 32 bytes. Swap it with the build id's 36, which then lack their padding.
		start, length = struct.unpack_from("<Q16xQ", image, notes[-1] + 8)
		image[start:start + length] = image[start + 36:start + length] + image[start:start + 36]
		struct.pack_into("<Q", image, notes[-1] + 48, 8)
		open("program", "wb").write(image)
	END
	record 0 --keep saved.pb.gz -- ./program
	has "$(zcat saved.pb.gz | tr -d '\0')" "$(build_id "$(sample pointers.c -g -O2 -Wl,--build-id)")"
}
