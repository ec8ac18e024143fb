#!/usr/bin/env bats
# The page. tests/browser/ clicks through it.

load common

@test "the page is one file that names no other" {
	echo 'main;</script><img src=//x>;<!--<script> 1' >in.folded
	"$CALLBLAME" html -o report.html in.folded
	has "$(<report.html)" "default-src 'none'"
	lacks "$(<report.html)" "unsafe-inline"
	same "$(grep -Ec '<(script|link)[^>]* (src|href)=|https?:' report.html)" 0
	agree "$(grep -o '</script>' report.html | wc -l)" \
		"$(grep -c '</script>' "$ROOT/plugin/output/page/page.html")"
}

@test "a page's numbers are packed, in whatever order the stacks come" {
	seq 50000 | shuf --random-source=<(seq 100000) | awk '{ print "main;f" $1 % 250 ";g" int($1 / 250) ";malloc 1" }' >in.folded
	"$CALLBLAME" html -o large.html in.folded
	echo 'main;malloc 1' | "$CALLBLAME" html -o small.html -
	same "$(page_data large.html | jq '.trees[0].self[] | map(select(. > 0)) | add')" 50000
	# Under 2 bits for each of 100,000 contexts.
	(($(stat -c %s large.html) - $(stat -c %s small.html) < 25000))
}

@test "a VALUE that the input lacks leaves no page" {
	echo 'main;malloc 1' >in.folded
	run -2 "$CALLBLAME" html --value bytes -o report.html in.folded
	has "$output" "VALUE is bytes"
	[[ ! -e report.html ]]
}

@test "source text goes into the page only when asked for" {
	compile warehouse warehouse.c -O1 -g
	"$CALLBLAME" run -o plain.html --keep kept -- ./warehouse
	"$CALLBLAME" -o source.html --source 1 kept
	same "$(page_data plain.html | jq -c .sources)" '[]'
	has "$(page_data source.html)" 'large parcel'
}

@test "under uftrace the page names the recording" {
	compile shop shop.c -pg -O0
	uftrace record -d shop.data ./shop
	uftrace script -d shop.data -S "$LOADER" -- -o report.html
	has "$(page_data report.html)" '"inputs":["shop.data"]'
}

@test "the page works in a browser" {
	compile shop shop.c -pg -O0
	uftrace record -d shop.data -A malloc@arg1 ./shop
	uftrace record -d fewer.data -A malloc@arg1 ./shop 20
	compile warehouse warehouse.c -O1 -g
	keep_on_time warehouse.pb.gz 8 ./warehouse
	compile hints hints.cc -O2 -g
	"$CALLBLAME" run --keep hints.pb.gz -- ./hints >/dev/null
	compile wrappers wrappers.c -O2 -g
	"$CALLBLAME" run --keep wrappers.pb.gz -- ./wrappers >/dev/null
	g++ -x c++ -o twins - <<<'
		namespace a { struct Map { static void grow() { new int[200]; } }; }
		namespace b { struct Map { static void grow() { new int[100]; } }; }
		int main() { a::Map::grow(); b::Map::grow(); }'
	"$CALLBLAME" run --keep twins.pb.gz -- ./twins >/dev/null
	compile pools pools.c -O2 -g
	"$CALLBLAME" run --keep pool.pb.gz --watch 'pool=get@arg2, pool=put@free2' -- ./pools frees >/dev/null
	# Debian's Python, which has Debian's Selenium.
	CALLBLAME=$CALLBLAME /usr/bin/python3 -B -m unittest discover -s "$ROOT/tests/browser"
}
