#!/bin/bash
# root.sh FOLDER: unpacks Debian's arm64 packages into FOLDER/root, and makes a kernel and an initrd
# that boot it. The root is both what the cross-build links against and the machine's system.
set -euo pipefail
here=$(dirname "$(realpath "$0")") root=$1/root initrd=$1/initrd.d

# The libraries of the build, and what the tests run. Compilers stay on the host: see compiler.sh.
packages=$(awk '!/^#/ && $1 ~ /-dev$/ && $2 == "build" { printf "%s,", $1 }' "$here/../../scripts/packages.txt")
packages+=linux-image-arm64,busybox-static,bash,dash,coreutils,grep,sed,mawk,findutils,diffutils,util-linux,mount
packages+=,procps,libc-bin,binutils,bats,jq,sqlite3,python3,perl,iso-codes,strace,linux-perf,heaptrack,zstd,gzip
packages+=,libcmocka-dev,libjemalloc-dev,libmimalloc-dev,libgoogle-perftools-dev,nlohmann-json3-dev,libasan8
[[ $packages != "$(cat "$1/packages" 2>/dev/null)" ]] || exit 0

rm -rf "$root" "$initrd" "$1/packages"
mkdir -p "$initrd/modules"
sources=()
for file in /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources; do
	[[ ! -s $file ]] || sources+=("$file")
done
# shellcheck disable=SC2016 # mmdebstrap's shell expands it
mmdebstrap --quiet --variant=extract --arch=arm64 --include="$packages" \
	--setup-hook='apt-config dump | grep -i "^Acquire::.*proxy" >"$1/etc/apt/apt.conf.d/proxy" || true' \
	"$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$root" "${sources[@]}"

# An absolute link would lead the linker to the host's libraries.
find "$root/usr/lib" "$root/lib" -type l -lname '/*' -printf '%p\0%l\0' |
	while IFS= read -rd '' link && IFS= read -rd '' target; do
		ln -sfnr "$root$target" "$link"
	done
ln -s mawk "$root/usr/bin/awk"

# In the order in which they must be loaded.
number=10
for module in virtio_mmio netfs fscache 9pnet 9pnet_virtio 9p; do
	find "$root/lib/modules" -name "$module.ko" -exec cp {} "$initrd/modules/$((number++)).ko" \;
done
mv "$root"/boot/vmlinuz-* "$1/kernel"
mv "$root/bin/busybox" "$initrd"
rm -r "$root/lib/modules" "${root:?}/boot" "$root/usr/share/doc" "$root/usr/share/locale"
echo "$packages" >"$1/packages"
