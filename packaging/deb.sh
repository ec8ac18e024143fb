#!/bin/bash
# deb.sh VERSION FOLDER: builds FOLDER/callblame_VERSION_ARCH.deb, with no need for root.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=$1 out=$2
work=$out/deb
tree=$work/debian/callblame
docs=$tree/usr/share/doc/callblame
maintainer="${DEBFULLNAME:-The callblame authors} <${DEBEMAIL:-nobody@callblame.invalid}>"
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

# Debian's hardening flags, unless the caller has chosen others.
export DEB_BUILD_MAINT_OPTIONS=hardening=+all
flags=()
for name in CPPFLAGS CFLAGS LDFLAGS; do
	flags+=("$name=${!name-$(dpkg-buildflags --get "$name")}")
done

rm -rf "$work/debian"
MAKEFLAGS='' make -s -j"$(nproc)" install BUILD="$work" DESTDIR="$tree" PREFIX=/usr "${flags[@]}"
strip --strip-unneeded --remove-section=.comment "$tree/usr/bin/callblame" \
	"$tree"/usr/lib/callblame/*.so

# Where perf looks for a dlfilter that is named without a path.
dlfilters=$tree$(env -u PERF_EXEC_PATH /usr/bin/perf --exec-path)/dlfilters
mkdir -p "$dlfilters" "$tree/DEBIAN"
ln -sr "$tree/usr/lib/callblame/callblame.so" "$dlfilters"

cat >"$work/debian/changelog" <<END
callblame ($version) unstable; urgency=medium

  * Version $version.

 -- $maintainer  $(date -u -R -d "@$SOURCE_DATE_EPOCH")
END
cp "$work/debian/changelog" packaging/copyright "$docs"
rm "$docs/LICENSE"
gzip -9n "$docs/changelog" "$tree/usr/share/man/man1/callblame.1"
install -m 755 packaging/prerm "$tree/DEBIAN"
{
	printf 'Maintainer: %s\n' "$maintainer"
	cat packaging/control
} >"$work/debian/control"

(
	cd "$work"
	dpkg-shlibdeps debian/callblame/usr/{bin/callblame,lib/callblame/*.so}
	dpkg-gencontrol -Pdebian/callblame \
		-Vbuilt-using="$(dpkg-query -W -f '${source:Package} (= ${source:Version})' libiberty-dev)"
	cd debian/callblame
	find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
)
dpkg-deb --root-owner-group --build "$tree" "$out"
