# shellcheck shell=bash
# Builds the sample programs, for the tests, the benchmarks and the demo. Needs ROOT and BUILD.

PROGRAMS=$ROOT/tests/programs

# run_compiler OUTPUT SOURCE [FLAG...]
run_compiler() {
	local compiler=gcc
	[[ $2 != *.cc ]] || compiler=g++
	"${COMPILER:-$compiler}" -D_GNU_SOURCE -Wall -Werror -pthread -o "$1" "$PROGRAMS/$2" "${@:3}"
}

# sample SOURCE [FLAG...]: prints the path of that build, which is made once and then shared.
sample() {
	local key folder
	key=$(sha1sum - "$PROGRAMS/$1" "$PROGRAMS"/*.h "$PROGRAMS/build.bash" <<<"${COMPILER-} ${*@Q}
		$(stat -Lc %Y "$(command -v "${COMPILER:-gcc}")")" | sha1sum)
	folder=$BUILD/programs/${key::16}
	mkdir -p "$folder"
	(
		cd "$folder" && flock 9 || exit
		[[ -e ${1%.*} ]] || { run_compiler new "$@" && mv new "${1%.*}"; }
	) 9>"$folder/lock" >&2 && echo "$folder/${1%.*}"
}

# compile OUTPUT SOURCE [FLAG...]: builds a sample program from tests/programs, with COMPILER if set.
compile() {
	local built
	# These flags read or write other files.
	if [[ " ${*:3}" =~ \ (-L|-I|-gsplit-dwarf|[^-]) ]]; then
		run_compiler "$@"
	else
		built=$(sample "${@:2}") && cp --remove-destination "$built" "$1"
	fi
}

# json_program [FLAG...]: prints the path of the JSON program.
json_program() {
	sample json.cc "$@"
}
