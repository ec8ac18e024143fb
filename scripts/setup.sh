#!/bin/sh
# setup.sh GROUP...: installs the missing packages that scripts/packages.txt lists for
# build, demo, test, lint, bench or deb.
set -eu

wanted=$(awk -v groups="build $*" '
	BEGIN { split(groups, list); for (i in list) want[list[i]] }
	!/^#/ { for (i = 2; i <= NF; i++) if ($i in want) { printf "%s ", $1; next } }
' "$(dirname "$0")/packages.txt")

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
	echo "This is not Debian, so nothing is installed. Have your own packages for: $wanted" >&2
	exit 0
fi

# The names that are installed, or that an installed package provides.
# shellcheck disable=SC2016 # dpkg-query expands these
installed=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' |
	sed -n 's/^installed //p' | tr ', ' '\n')
missing=
for package in $wanted; do
	echo "$installed" | grep -qxF "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing" >&2
as_root=
if [ "$(id -u)" != 0 ]; then
	as_root=sudo
	command -v sudo >/dev/null || {
		echo "That needs root. Run as root: apt-get install$missing" >&2
		exit 1
	}
fi
$as_root apt-get update -qq
# shellcheck disable=SC2086 # a list of words
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >&2
