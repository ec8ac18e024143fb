#!/usr/bin/env bats
# What text shows first, and what it leaves out.
# shellcheck disable=SC2154 # `run` sets stderr

load common

# The lines of a report that are no part of a table's body or of the account.
outline() {
	grep -Ev '^( |$|[0-9.]+%|resident|hint)'
}

@test "after run, text has one table of allocations, and JSON has them all" {
	compile hints hints.cc -O2 -g
	run -0 --separate-stderr "$CALLBLAME" run --keep kept -- ./hints
	local json
	json=$("$CALLBLAME" --format json kept)
	same "$(outline <<<"$output" | head -n 2)" "allocations
calls: $(total 'operator new' <<<"$json") to operator new, $(total malloc <<<"$json") to malloc, 901 to realloc"
	same "$(grep -c TOTAL <<<"$output")" 1
	agree "$("$CALLBLAME" kept)" "$output"
	same "$("$CALLBLAME" --watch 'malloc, realloc' kept | outline)" $'malloc\nrealloc'
	same "$(total allocations leaked <<<"$json")" 0
	lacks "$output" leaked
	has "$("$CALLBLAME" --value leaked kept)" leaked
}

@test "a watched constructor keeps its table" {
	cp "$ROOT"/examples/{lexer.cc,input.txt} .
	g++ -O0 -o lexer lexer.cc
	run -0 --separate-stderr "$CALLBLAME" run -- ./lexer <input.txt
	has "$output" $'\nList\n'
	lacks "$output" $'\nmalloc'
}

@test "each row of a C++ library is one line, and nothing passes 100 columns" {
	run -0 --separate-stderr "$CALLBLAME" run -- "$(json_program -O2 -g)" "$JSON_FILE" 2
	same "$(awk 'length > 100' <<<"$output")" ""
	same "$(sed -n '/ caller$/,/TOTAL$/p' <<<"$output" | grep -vc %)" 2
	has "$output" '::basic_json::create  json.hpp:'
	has "$output" $'::json_sax_dom_parser::key via std::map::operator[]\n'
}

@test "a program that allocates nothing is told so" {
	echo 'int main(void) { return 0; }' | gcc -x c -o idle -
	run -0 --separate-stderr "$CALLBLAME" run -- ./idle
	same "$stderr" "callblame: the program allocated nothing"
}

@test "a pool is named in titles, and is not folded into the heap that holds it" {
	compile pools pools.c -O2 -g
	"$CALLBLAME" run --keep kept --watch 'pool=get@arg2, pool=put@free2' -- ./pools frees
	lacks "$("$CALLBLAME" --report callers,top,timeline kept)" '== '
	has "$("$CALLBLAME" timeline kept)" 'heap of pool'
	lacks "$("$CALLBLAME" folded kept)" ';get '
	has "$("$CALLBLAME" folded --event pool kept)" ';first;get 100'
}

@test "at the peak each caller has in the timeline what it has in the table" {
	local script='import ast, os; kept = [ast.parse(open(m.__file__).read()) for m in (ast, os)]'
	PYTHONMALLOC=malloc "$CALLBLAME" run --keep kept -- /usr/bin/python3 -c "$script"
	"$CALLBLAME" --report callers,timeline --format json --top 0 kept >report
	agree "$(jq -cS '[.tables[] | select(.title == "heap").rows | max_by(.live).time] as [$peak]
		| .tables[] | select(.title == "heap by caller")
		| [.rows[] | select(.time == $peak and .live > 0) | {(.name): .live}] | add' report)" \
		"$(jq -cS '.tables[] | select(.title == "allocations")
		| [.rows[] | select(.peak > 0) | {(.name): .peak}] | add' report)"
}

@test "a program that keeps its blocks is told that nothing is lost" {
	echo 'void *volatile kept; int main(void) { kept = malloc(9); }' | gcc -include stdlib.h -x c -o keeps -
	run -0 --separate-stderr "$CALLBLAME" run -- ./keeps
	has "$output" $'\nnothing is lost'
}
