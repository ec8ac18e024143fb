# Manners on a terminal and in a pipeline. script(1) provides the pseudo-terminal.
# shellcheck disable=SC2016,SC2154 # inner shells expand these; `run` sets stderr

load common
load uftrace

export CALLBLAME

# on_terminal COMMAND: runs it with its output, byte for byte, in the file "screen".
on_terminal() {
	SHELL=/bin/bash script -qefc "$1" /dev/null </dev/null >screen
}

# wait_for TEXT FILE
wait_for() {
	for _ in {1..600}; do
		grep -qsF -- "$1" "$2" && return
		sleep 0.1
	done
	echo "never saw '$1' in: $(cat "$2")" >&2
	return 1
}

# slow_input FIFO LAST-LINE: holds the input open until the screen has shown progress.
slow_input() {
	mkfifo "$1"
	{
		echo 'main;parse;malloc 3'
		wait_for reading... screen
		echo "$2"
	} >"$1" 3>&- &
}

# What stays visible, once each carriage return has let later text overwrite earlier.
visible() {
	awk -F'\r' '{
		line = ""
		for (i = 1; i <= NF; i++) line = $i substr(line, length($i) + 1)
		sub(/ +$/, "", line)
		print line
	}' screen
}

# closed_pipe default|ignore COMMAND...: runs it with nobody reading its output.
closed_pipe() {
	local action=$1 reader writer
	shift
	mkfifo pipe
	# shellcheck disable=SC2094 # both ends of a pipe
	exec {reader}<>pipe {writer}>pipe {reader}<&-
	rm pipe
	env "--$action-signal=PIPE" "$@" >&"$writer"
}

quiet_on_closed_pipe() {
	run --separate-stderr closed_pipe default "$@"
	same "$status:$stderr" "${DEFAULT_STATUS:-141}:"
	run --separate-stderr closed_pipe ignore "$@"
	same "$status:$stderr" 2:
}

@test "slow work shows progress, which is wiped before the tables" {
	slow_input input 'main;load;malloc 1'
	on_terminal '"$CALLBLAME" --watch malloc input'
	has "$(<screen)" 'callblame: reading... '
	has "$(<screen)" 'callblame: reporting... '
	same "$(visible)" "malloc
        samples  caller
75.00%        3  parse
25.00%        1  load
              4  TOTAL"
}

@test "progress is wiped before stacks, and after a report that goes to a file" {
	slow_input input 'main;load;malloc 1'
	on_terminal '"$CALLBLAME" folded input | cat'
	same "$(visible)" $'main;load;malloc 1\nmain;parse;malloc 3'

	rm input screen
	slow_input input 'main;load;malloc 1'
	on_terminal '"$CALLBLAME" folded -o saved input'
	has "$(<screen)" 'reporting...'
	same "$(visible)" ""
}

@test "progress is wiped before a message" {
	slow_input input 'main;load;malloc'
	run -2 on_terminal '"$CALLBLAME" --from folded input'
	has "$(<screen)" 'reading...'
	printf 'main;parse;malloc 3\nmain;load;malloc\n' >again
	run -2 "$CALLBLAME" --from folded again
	agree "$(visible)" "${output/again/input}"
}

@test "a redirected standard error and a background job show no progress" {
	# The third command is the clock: it starts after the others, and shows progress.
	mkfifo redirected background
	slow_input clock 'main;malloc 1'
	on_terminal 'set -m
		"$CALLBLAME" folded redirected >/dev/null 2>errors &
		"$CALLBLAME" folded background >/dev/null &
		set +m
		exec 4>redirected 5>background
		"$CALLBLAME" folded clock >/dev/null
		echo "clock ended"
		echo "main 1" >&4; echo "main 1" >&5
		exec 4>&- 5>&-
		wait'
	same "$(<errors)" ""
	same "$(tail -n 1 screen | grep -o 'clock ended.*')" $'clock ended\r'
}

@test "columns stay aligned with 20-digit counts" {
	printf '%s\n' 'main;huge;malloc 18000000000000000000' 'main;some;malloc 12345' \
		'main;one;malloc 1' >input
	run -0 --separate-stderr "$CALLBLAME" --watch malloc --top 2 input
	same "$output" "malloc
                      samples  caller
100.00%  18000000000000000000  huge
  0.00%                 12345  some
  0.00%                     1  ... 1 more
         18000000000000012346  TOTAL"

	echo 'main;one;malloc 2' >small
	local command
	for command in 'top input' 'diff --watch malloc small input' 'diff --watch malloc input small'; do
		# shellcheck disable=SC2086 # a list of words
		run -0 --separate-stderr "$CALLBLAME" $command
		has "$output" 18000000000000000000
		# Below the title, every name starts in the same column.
		same "$(awk 'NR > 1 { print match($0, / (name|caller|main|huge|some|one|malloc|TOTAL)/) }' \
			<<<"$output" | uniq | wc -l)" 1
	done
}

@test "the command is quiet on a closed pipe" {
	echo 'main;malloc 1' >input
	local report
	for report in callers top tree folded pprof html; do
		quiet_on_closed_pipe "$CALLBLAME" "$report" --watch malloc input
	done
	quiet_on_closed_pipe "$CALLBLAME" --help
	quiet_on_closed_pipe "$CALLBLAME" diff --format json --watch malloc input input
}

# bats test_tags=once
@test "the plugin is quiet on a closed pipe under uftrace" {
	compile shop shop.c -pg
	record ./shop
	# Python ignores the signal.
	DEFAULT_STATUS=2 quiet_on_closed_pipe uftrace script -S "$LOADER" -- --watch malloc
}

# bats test_tags=once
@test "the plugin is quiet on a closed pipe under perf" {
	needs_root "recording with perf"
	compile shop shop.c
	perf record -q -N --no-bpf-event -g -e page-faults:u -c 1 ./shop
	quiet_on_closed_pipe perf script --dlfilter "$PLUGIN" --dlarg report=top
}

@test "pprof is never written to a terminal" {
	echo 'main;malloc 1' >input
	run -2 on_terminal '"$CALLBLAME" pprof input'
	same "$(visible)" 'callblame: a pprof profile is binary; name a file with -o or OUTPUT'
	on_terminal '"$CALLBLAME" pprof -o saved input'
	same "$("$CALLBLAME" folded saved)" 'main;malloc 1'
}

@test "--version and --help work even beside a broken env file" {
	echo CALLBLAME_TOPP=1 >callblame.env
	run -0 --separate-stderr "$CALLBLAME" --version
	same "$output$stderr" "callblame $(sed -n 's/^VERSION := //p' "$ROOT/Makefile")"
	run -0 --separate-stderr "$CALLBLAME" run --help
	has "$output" Examples:
	same "$stderr" ""
}
