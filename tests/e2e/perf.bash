# Shared by the tests that record with perf.
# shellcheck disable=SC2016,SC2034 # $stack0 is perf's, and the variables are for the tests

LIBC=$(realpath "$(gcc -print-file-name=libc.so.6)")
LIBSTDCXX=$(realpath "$(g++ -print-file-name=libstdc++.so.6)")
CALLER='caller=$stack0:u64'

# Probes are global to the machine, so each test has a group of its own.
setup() {
	start_test
	needs_root "recording with perf"
	GROUP=cbtest_$BASHPID
	# Keeps copies of the test programs out of ~/.debug.
	export HOME=$BATS_FILE_TMPDIR
}

# routes_agree RECORDING: every stack and count is the same from the command and from the dlfilter.
# With any option of perf's own, such as --ns, the dlfilter takes perf's word for the mappings.
routes_agree() {
	route_agrees "$1" && route_agrees "$1" --ns
}

route_agrees() {
	local settings=(report=folded names=full by=thread) direct hosted
	direct=$("$CALLBLAME" "${settings[@]/#/--}" "$1" 2>/dev/null) || direct="status $?"
	hosted=$(perf script -i "$@" --dlfilter "$PLUGIN" "${settings[@]/#/--dlarg=}" 2>/dev/null) || hosted="status $?"
	[[ $direct == "$hosted" && ($direct != status\ * || $direct == 'status 2') ]] && return
	diff <(echo "$direct") <(echo "$hosted") | cut -c 1-400 | head
	fail 'the command gave %.80s' "$direct"
}

# Whatever a test has recorded as NAME.data also serves to compare the two routes.
teardown() {
	if [[ -e $BATS_TEST_TMPDIR/probed ]]; then
		perf probe -q -d "$GROUP:*" 2>/dev/null || true
	fi
	local recording status=0
	for recording in "$BATS_TEST_TMPDIR"/*.data; do
		[[ ! -e $recording ]] || routes_agree "$recording" || status=1
	done
	[[ ! -e $BATS_TEST_TMPDIR/maps ]] || xargs rm <"$BATS_TEST_TMPDIR/maps"
	return $status
}

# probe FILE 'FUNCTION [FIELD...]'...: names each probe after its function.
probe() {
	local file=$1 definition name arguments=()
	shift
	for definition; do
		name=${definition%%[ %]*}
		arguments+=(-a "$GROUP:at_$name=$definition")
	done
	touch "$BATS_TEST_TMPDIR/probed"
	# Without -f, perf refuses a name that another test has in its own group.
	perf probe -q -f --no-demangle -x "$file" "${arguments[@]}"
}

# record [FLAG...] PROGRAM...: perf takes a second longer if it watches for BPF programs.
record() {
	perf record -q --no-bpf-event "$@"
}

record_probes() {
	record -e "$GROUP:*" "$@"
}

# dlfilter [SETTING...]: the plugin's JSON for perf.data.
dlfilter() {
	local setting arguments=()
	for setting in format=json top=0 "$@"; do
		arguments+=(--dlarg "$setting")
	done
	perf script --dlfilter "$PLUGIN" "${arguments[@]}"
}

# row TITLE NAME [VALUE] <JSON
row() {
	jq -r --arg title "$1" --arg name "$2" --arg value "${3:-calls}" \
		'.tables[] | select(.title == $title) | .rows[] | select(.name == $name) | .[$value]'
}
