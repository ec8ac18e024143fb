#!/bin/bash
# postgres, with a new connection for each query, and redis, under `run --every` and a steady load.
#
#   soak.sh [SECONDS [SERVER...]]    as in: SAMPLE=512KiB soak.sh 1200 postgres
#
# It logs callblame's memory, the time of a snapshot and its processor time. Then it compares the
# throughput of short bursts with the bare server's. RATE scales the load, and BURSTS=0 leaves the
# bursts out. With 0 seconds there are only bursts.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

DURATION=${1:-120} RATE=${RATE:-1} BURSTS=${BURSTS:-3}
SERVERS=("${@:2}")
((${#SERVERS[@]})) || SERVERS=(postgres redis)
POSTGRES=$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -1)
CHECKS=12

# postgres refuses to run as root, and its user may be unable to reach the build.
AS_USER=()
((EUID)) || AS_USER=(setpriv --reuid=65534 --regid=65534 --clear-groups)
cp "$CALLBLAME" "$BUILD/callblame-recorder.so" .
chmod 777 .
RUN=(./callblame run ${SAMPLE:+--sample "$SAMPLE"} -o /dev/null --every 10s --keep 'heap.%p.pb.gz' --)

server='' load=''
trap 'kill $server $load 2>/dev/null || true; wait; rm -rf "$SCRATCH"' EXIT

prepare_postgres() {
	"${AS_USER[@]}" "$POSTGRES/initdb" --no-sync --auth=trust --username=soak data >/dev/null
	export PGHOST=$SCRATCH PGUSER=soak PGDATABASE=postgres
	COMMAND=("$POSTGRES/postgres" -D data -k "$SCRATCH" -c listen_addresses= -c fsync=off)
	start "${COMMAND[@]}"
	"$POSTGRES/pgbench" --initialize --quiet 2>/dev/null
	stop
}

answers_postgres() {
	"$POSTGRES/pg_isready" --quiet
}

load_postgres() {
	exec "$POSTGRES/pgbench" --no-vacuum --connect --select-only --rate $((4 * RATE)) --time "$DURATION"
}

burst_postgres() {
	"$POSTGRES/pgbench" --no-vacuum --connect --select-only --time 2 | awk '$1 == "tps" { print $3 }'
}

prepare_redis() {
	COMMAND=(redis-server --port 0 --unixsocket "$SCRATCH/redis" --save '' --maxmemory 16mb
		--maxmemory-policy allkeys-lru)
}

answers_redis() {
	redis-cli -s redis ping &>/dev/null
}

ask_redis() {
	redis-benchmark -s redis -c 4 -P 16 -r 20000 -d 100 -n "$1" -t "$2" --csv
}

load_redis() {
	local end=$((SECONDS + DURATION))
	while ((SECONDS < end)); do
		ask_redis $((400 * RATE)) set,get,lpush,lpop,hset
		sleep 1
	done
}

burst_redis() {
	ask_redis 400000 set | awk -F'"' '$2 == "SET" { print $4 }'
}

start() {
	"${AS_USER[@]}" "$@" >>server.log 2>&1 &
	server=$!
	for _ in {1..300}; do
		"answers_$kind" && return
		sleep 0.1
	done
	cat server.log >&2
	return 1
}

stop() {
	kill "$server"
	wait "$server"
	server=''
}

# cpu_ticks: the processor time of the run, and of its children that take snapshots and save.
cpu_ticks() {
	awk '{ print $14 + $15 + $16 + $17 }' "/proc/$server/stat"
}

# check SECOND TICKS: a line of the log. TICKS were used since the last.
check() {
	local began=$EPOCHREALTIME calls
	calls=$(./callblame snapshot --format json "$server" 2>/dev/null | jq '.tables[0].totals.calls')
	awk -v at="$1" -v began="$began" -v now="$EPOCHREALTIME" -v calls="$calls" -v ticks="$2" \
		-v hertz="$(getconf CLK_TCK)" -v saved="$(cat heap.*.pb.gz 2>/dev/null | wc -c)" '
		/^Rss(Anon|Shmem)/ { kb += $2 }
		END {
			printf "  %7d %9.1f %11.2f %6.2f %9.0f %12s\n", at, kb / 1024, now - began,
				ticks / hertz, saved / 1024, calls
		}
	' "/proc/$server/status"
}

# median COLUMN LINES: of those lines of the log, as sed selects them.
median() {
	sed -n "$2p" checks | awk -v column="$1" '{ print $column }' | jq -s 'sort | .[length / 2 | floor]'
}

soak() {
	start "${RUN[@]}" "${COMMAND[@]}"
	"load_$kind" >load.log 2>&1 &
	load=$!
	local began=$SECONDS turn before=0 ticks
	printf '  %7s %9s %11s %6s %9s %12s\n' second 'memory MB' 'snapshot s' 'CPU s' 'file kB' calls
	for ((turn = 1; turn <= CHECKS; turn++)); do
		local left=$((began + DURATION * turn / CHECKS - SECONDS))
		sleep $((left > 0 ? left : 0))
		ticks=$(cpu_ticks)
		check $((SECONDS - began)) $((ticks - before))
		before=$ticks
	done | tee checks
	wait "$load"
	load=''
	stop
	sed -n 's/^number of transactions actually processed:/  connections:/p' load.log
	grep '^callblame: warning' server.log || true
	rm heap.*.pb.gz
	ratio "memory: last quarter / second quarter" "$(median 2 10,12)" "$(median 2 4,6)" "<= 1.1"
	ratio "snapshot: last quarter / second quarter" "$(median 3 10,12)" "$(median 3 4,6)" "<= 1.5"
	ratio "processor time: last quarter / second quarter" "$(median 4 10,12)" "$(median 4 4,6)" "<= 1.5"
}

# They take turns, since a slow spell of the machine would swamp the difference.
bursts() {
	local round
	for ((round = 0; round < BURSTS; round++)); do
		start "${COMMAND[@]}"
		"burst_$kind" >>"$kind.bare"
		stop
		start "${RUN[@]}" "${COMMAND[@]}"
		"burst_$kind" >>"$kind.recorded"
		stop
		rm heap.*.pb.gz
	done
	ratio "requests a second: run / bare server" "$(jq -s max "$kind.recorded")" "$(jq -s max "$kind.bare")"
}

for kind in "${SERVERS[@]}"; do
	heading "run --every 10s${SAMPLE:+ --sample $SAMPLE}: $kind for $DURATION s"
	"prepare_$kind"
	((!DURATION)) || soak
	((!BURSTS)) || bursts
done
