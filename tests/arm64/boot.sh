#!/bin/bash
# boot.sh FOLDER LIST: boots what root.sh made in FOLDER, and runs the tests in LIST. A machine
# has no network. It mounts the root, the source and FOLDER from here, and writes only to
# FOLDER/share. Compiling there would take minutes, so compiler.sh asks for that on the console.
set -euo pipefail
here=$(dirname "$(realpath "$0")") folder=$1 share=$1/share root=$1/root
source_tree=$(realpath "$here/../..")

rm -rf "$share/jobs"
mkdir -p "$share/jobs" "$share/programs"
ln -sfn "$share/programs" "$folder/build/programs"
cp "$2" "$share/tests.txt"
cp "$here/init" "$folder/initrd.d"
printf '%s\n' "$source_tree" "$folder" >"$folder/initrd.d/paths"
(cd "$folder/initrd.d" && find . | cpio --quiet -o -H newc) >"$folder/initrd"

# compile JOB: see compiler.sh.
compile() {
	local job=$share/jobs/$1 words status=0
	mapfile -d '' words <"$job/words"
	local command=("aarch64-linux-gnu-${words[1]/#cc/gcc}")
	[[ ${words[1]} != clang* ]] || command=("${words[1]}" --target=aarch64-linux-gnu --gcc-toolchain=/usr)
	(cd "${words[0]}" && "${command[@]}" --sysroot="$root" -ffile-prefix-map="$job/files"= "${words[@]:2}") \
		<"$job/input" >"$job/output" 2>&1 || status=$?
	echo "$status" >"$job/status.new"
	mv "$job/status.new" "$job/status"
}

mounts=()
for mount in "root,path=$root,readonly=on" "source,path=$source_tree,readonly=on" \
	"folder,path=$folder,readonly=on" "share,path=$share"; do
	mounts+=(-fsdev "local,security_model=none,multidevs=remap,id=$mount"
		-device "virtio-9p-device,fsdev=${mount%%,*},mount_tag=${mount%%,*}")
done

# boot NAME CORES PROCESSOR [QEMU OPTION...]. One core, with fixed addresses, is several times quicker
# to emulate.
boot() {
	local options="console=ttyAMA0 loglevel=0 panic=-1 mitigations=off init_on_alloc=0 MACHINE=$1"
	options+=" transparent_hugepage=madvise" # a huge page would spill into an untouched mapping
	grep -q "^${1%[0-9]} " "$share/tests.txt" || return 0
	(($2 > 1)) || options+=" norandmaps"
	timeout "${ARM64_SECONDS:-1800}" qemu-system-aarch64 -M virt -smp "$2" -cpu "${@:3}" -m 3000 -nographic \
		-nic none -no-reboot "${mounts[@]}" -kernel "$folder/kernel" -initrd "$folder/initrd" \
		-append "$options" </dev/null |
		while IFS= read -r line; do
			line=${line%$'\r'}
			if [[ $line =~ ^compile\ ([a-z0-9.]+)$ ]]; then
				compile "${BASH_REMATCH[1]}" &
			elif [[ $line != *reboot:* ]]; then
				echo "$line"
			fi
		done
}

boot old1 1 cortex-a72 &
boot old2 1 cortex-a72 &
# The real algorithm for signing pointers is slow to emulate.
boot new 2 max,pauth-impdef=on,sve256=on &
boot timed 1 cortex-a72 -icount shift=0 &
wait

passed=$(find "$share/jobs" -name passed | wc -l) lines=$(grep -c '^[^#]' "$2")
echo "arm64: $passed of $lines lines of $2 passed. The logs are in $share/jobs."
((passed == lines))
