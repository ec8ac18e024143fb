#!/bin/bash
# load.sh COUNT: sends requests to the server whose port is in the file "port". One in ten is bad.
# They come in bursts of 400, a second apart.
set -e
for _ in {1..100}; do
	[[ -s port ]] || sleep 0.1
done
for ((i = 1; i <= $1; i++)); do
	((i % 400 != 1 || i == 1)) || sleep 1
	exec 3<>"/dev/tcp/127.0.0.1/$(<port)"
	echo $((i % 10 ? i % 1000 : 9999)) >&3
	mapfile -u 3 _
done
