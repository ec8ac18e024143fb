#!/bin/bash
# Stands in for each compiler inside the machine. It copies the files that may be needed to a job's
# folder, has boot.sh run the cross-compiler there, and fetches the result.
set -eu
shopt -s nullglob
name=${0##*/}
if [[ $1 == -print-file-name=* ]]; then
	echo "/usr/lib/aarch64-linux-gnu/${1#*=}"
	exit
fi

share=$(readlink /share)
job=$share/jobs/$HOSTNAME.$$ words=() inputs=() output=a.out previous=
folder=$(pwd -P) files=$job/files
[[ $folder != /scratch* ]] || inputs=("$folder"/*.{h,so,a}) folder=$files$folder
for word; do
	path=$word
	[[ $word == /* ]] || path=$PWD/$word
	if [[ $previous == -o ]]; then
		output=$word
		[[ $path != /scratch/* ]] || mkdir -p "$files${path%/*}"
	elif [[ $path == /scratch/* && -f $path ]]; then
		inputs+=("$path")
	fi
	words+=("${word/#\/scratch\//$files/scratch/}") previous=$word
done
mkdir -p "$folder" "$files"
((!${#inputs[@]})) || cp --parents -t "$files" "${inputs[@]}" 2>/dev/null
printf '%s\0' "$folder" "$name" "${words[@]}" >"$job/words"
if [[ " $* " == *" - "* ]]; then cat; fi >"$job/input"

echo "compile ${job##*/}" >/dev/console
until [[ -e $job/status ]]; do sleep 0.1; done
cat "$job/output" >&2
[[ $output == /* ]] || output=$(pwd -P)/$output
[[ $output != /scratch/* || ! -e $files$output ]] || cp --remove-destination "$files$output" "$output"
exit "$(<"$job/status")"
