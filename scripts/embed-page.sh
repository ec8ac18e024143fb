#!/bin/bash
# Prints a page as C arrays, page_head and page_tail, to go before and after its @DATA@.
# Its styles and scripts are put inline, and their hashes in its Content-Security-Policy.
set -euo pipefail
export LC_ALL=C

template=$1
page='' styles='' scripts=''

# inline TAG FILE: appends the element, and sets `source` to what allows it.
inline() {
	local text
	text=$'\n'$(<"${template%/*}/$2")$'\n'
	page+="<$1>$text</$1>"$'\n'
	source=$(printf %s "$text" | sha256sum | cut -c -64 | tr a-f A-F | basenc -d --base16 | base64)
	source=" 'sha256-$source'"
}

# array NAME TEXT
array() {
	echo "static const unsigned char $1[] = {"
	printf %s "$2" | od -An -v -tu1 | sed 's/[0-9]\+/&,/g'
	echo '};'
}

while IFS= read -r line; do
	if [[ $line =~ ^\<link\ rel=\"stylesheet\"\ href=\"(.*)\"\>$ ]]; then
		inline style "${BASH_REMATCH[1]}"
		styles+=$source
	elif [[ $line =~ ^\<script\ src=\"(.*)\"\>\</script\>$ ]]; then
		inline script "${BASH_REMATCH[1]}"
		scripts+=$source
	else
		page+=$line$'\n'
	fi
done <"$template"

page=${page/ @STYLES@/$styles}
page=${page/ @SCRIPTS@/$scripts}
head=${page%%@DATA@*}
array page_head "$head"
array page_tail "${page#"$head@DATA@"}"
