# shellcheck shell=bash
# Builds the sample programs, for the tests, the benchmarks and the demo. Needs ROOT and BUILD.

PROGRAMS=$ROOT/tests/programs

# compile OUTPUT SOURCE [FLAG...]: builds a sample program from tests/programs, with COMPILER if set.
compile() {
	local output=$1 source=$PROGRAMS/$2 compiler=gcc
	shift 2
	[[ $source == *.cc ]] && compiler=g++
	compiler=${COMPILER:-$compiler}
	"$compiler" -D_GNU_SOURCE -Wall -Werror -pthread -o "$output" "$source" "$@"
}

# json_program [FLAG...]: prints the path of the JSON program, which is slow to build, and so is
# built once for each set of flags.
json_program() {
	local program
	program=$BUILD/programs/json$(tr -cd 'a-zA-Z0-9-' <<<"$*")
	mkdir -p "$BUILD/programs"
	if [[ ! $program -nt $PROGRAMS/json.cc ]]; then
		compile "$program.$BASHPID" json.cc "$@" && mv "$program.$BASHPID" "$program"
	fi
	echo "$program"
}
