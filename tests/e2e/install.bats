# Building and installing. Builds with other flags stay in $BUILD/variants, to be quick next time.
# bats file_tags=once
# shellcheck disable=SC2016,SC2154 # inner shells expand these; `run` sets stderr

load common

VARIANTS=$BUILD/variants

# make, without what the make that runs the tests was told.
fresh_make() {
	env -u MAKEFLAGS -u MAKELEVEL -u CC -u CPPFLAGS -u CFLAGS -u LDFLAGS -u PREFIX -u DESTDIR \
		${ENVIRONMENT:+"${ENVIRONMENT[@]}"} make -s -j"$(nproc)" WERROR=-Werror "$@"
}

# variant NAME [WORD...]
variant() {
	mkdir -p "$VARIANTS"
	# A second suite may be building the same one.
	(flock 9 && fresh_make -C "$ROOT" BUILD="$VARIANTS/$1" "${@:2}") 9>"$VARIANTS/$1.lock"
}

teardown() {
	if [[ ${SANDBOX_PID-} ]]; then
		kill "$SANDBOX_PID"
	fi
	rm -rf "${PUBLIC-}"
}

# Moves to a folder that, unlike the test's own, other users can enter.
go_public() {
	PUBLIC=$(mktemp -d /tmp/callblame-test.XXXXXX)
	chmod 755 "$PUBLIC"
	install -d -o nobody "$PUBLIC/home"
	cd "$PUBLIC/home" || return
}

# From here on, `inside` runs commands where changes to /usr and /var end with the test.
start_sandbox() {
	mkdir "$PUBLIC/layers"
	coproc SANDBOX {
		exec unshare --mount sh -ec '
			mount -t tmpfs none "$0"
			for top in usr var; do
				mkdir "$0/$top" "$0/$top.work"
				mount -t overlay none "/$top" \
					-o "lowerdir=/$top,upperdir=$0/$top,workdir=$0/$top.work"
			done
			echo ready
			read -r _' "$PUBLIC/layers" 3>&-
	}
	if ! read -r _ <&"${SANDBOX[0]}"; then
		SANDBOX_PID=
		echo "# SKIPPED, cannot mount an overlay to install the package into" >&3
		skip "cannot mount an overlay"
	fi
	# Without --root, a test that runs in a chroot would leave it.
	ENTER=(nsenter --mount --root --wd --target "$SANDBOX_PID")
	inside test -d "$PUBLIC/layers/usr"
}

inside() {
	"${ENTER[@]}" "$@"
}

as_nobody() {
	inside setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups \
		env -i HOME="$PWD" PATH="$BIN:/usr/bin:/bin" "$@"
}

# all_routes_work [DLFILTER]: for the callblame in $BIN.
all_routes_work() {
	local flags=(--format json --watch malloc) samples
	compile shop shop.c -pg
	as_nobody uftrace record --no-event ./shop
	same "$(as_nobody callblame "${flags[@]}" | rows malloc)" "wrap=90 invoice=10"
	same "$(as_nobody uftrace script -S "$(as_nobody callblame path uftrace)" -- "${flags[@]}" |
		rows malloc)" "wrap=90 invoice=10"
	same "$(as_nobody callblame run "${flags[@]}" -- ./shop | rows malloc | cut -d' ' -f1,2)" \
		"wrap=90 invoice=10"

	# Debian lets only root record, and perf reads only the user's own files and root's.
	keep_to_one_cpu
	perf record -q -N --no-bpf-event -g -e page-faults:u -c 1 ./shop
	chown nobody perf.data
	samples=$(as_nobody perf script -G -F tid | wc -l)
	((samples > 0))
	same "$(as_nobody perf script --dlfilter "${1-$(as_nobody callblame path perf)}" \
		--dlarg report=folded | awk '{ sum += $NF } END { print sum }')" "$samples"
	same "$(as_nobody callblame folded perf.data | awk '{ sum += $NF } END { print sum }')" \
		"$samples"
}

# Root can write beside the loader, so Python leaves its cache there.
run_loader_as_root() {
	inside env -i /usr/bin/uftrace script -S "$1/callblame.py" -- --watch malloc >/dev/null
	inside test -d "$1/__pycache__"
}

@test "installed from a clone that is then deleted, every route works for another user" {
	needs_root "acting as another user"
	go_public
	# The files as they are now, committed or not.
	mkdir ../origin
	tar -C "$ROOT" -c --exclude=./.git --exclude=./build --exclude-vcs-ignores . | tar -xC ../origin \
		--no-same-owner
	git -C ../origin init -q
	git -C ../origin add .
	git -C ../origin -c user.name=test -c user.email=test@invalid -c commit.gpgsign=no commit -qm test
	git clone -q "file://$PUBLIC/origin" ../clone

	umask 077
	ENVIRONMENT=(CC=clang CFLAGS='-O0 -g' 'LDFLAGS=-Wl,-rpath,/from/ldflags' PREFIX='/opt/my tools')
	fresh_make -C ../clone install DESTDIR="$PUBLIC/stage"
	same "$(git -C ../clone status --porcelain)" ""
	rm -rf ../clone
	umask 022

	local prefix=$PUBLIC/moved file
	mv "$PUBLIC/stage/opt/my tools" "$prefix"
	same "$(find "$PUBLIC/stage" ! -type d)" ""
	for file in "$prefix/bin/callblame" "$prefix/lib/callblame/callblame.so"; do
		has "$(readelf -p .comment "$file")" clang
		has "$(readelf -d "$file")" /from/ldflags
	done
	BIN=$prefix/bin
	same "$(as_nobody callblame path perf)" "$prefix/lib/callblame/callblame.so"
	same "$(as_nobody callblame path uftrace)" "$prefix/share/callblame/callblame.py"
	same "$(as_nobody man -w callblame)" "$prefix/share/man/man1/callblame.1"
	all_routes_work

	run_loader_as_root "$prefix/share/callblame"
	touch "$prefix/bin/other"
	fresh_make -C ../origin uninstall DESTDIR="$PUBLIC" PREFIX=/moved
	same "$(find "$prefix" -mindepth 1 \( ! -type d -o -name '*callblame*' \))" "$prefix/bin/other"
}

@test "installed from the package, every route works for another user" {
	needs_root "installing a package"
	variant package deb
	local package
	package=$VARIANTS/package/$("$CALLBLAME" --version | tr ' ' _)_$(dpkg --print-architecture).deb
	run -0 dpkg-deb --field "$package" Depends
	has "$output" "libc6 (>="
	has "$output" libpython3-dev

	go_public
	start_sandbox
	inside dpkg --no-triggers --install "$package"
	BIN=/usr/bin
	same "$(as_nobody callblame path perf)" /usr/lib/callblame/callblame.so
	has "$(inside readelf -d /usr/lib/callblame/callblame.so)" BIND_NOW
	has "$(as_nobody perf script --list-dlfilters)" "callblame: which of your functions"
	all_routes_work callblame.so

	run_loader_as_root /usr/share/callblame
	inside dpkg --no-triggers --remove callblame
	same "$(inside find "$PUBLIC/layers/usr" -name 'callblame*' ! -type c)" ""
}

@test "gcc gives no warning at -O0 or -O3, and clang none with Debian's flags" {
	variant O0 CC=gcc CFLAGS=-O0
	variant O3 CC=gcc CFLAGS=-O3
	export DEB_BUILD_MAINT_OPTIONS=hardening=+all
	# clang warns before it optimises, so -O3 would only take longer.
	variant clang CC=clang CPPFLAGS="$(dpkg-buildflags --get CPPFLAGS)" \
		CFLAGS="$(dpkg-buildflags --get CFLAGS) -O1 -g0" LDFLAGS="$(dpkg-buildflags --get LDFLAGS)"
}

@test "a changed flag rebuilds, and an unchanged one does not" {
	local object=$PWD/obj/plugin/base/error.o change
	local make=(fresh_make -C "$ROOT" BUILD="$PWD" "$object")
	for change in CC=clang "CPPFLAGS=-DNAME='\"a, b\"'" CFLAGS=-O1 LDFLAGS=-s; do
		"${make[@]}"
		run -1 "${make[@]}" --question "$change"
		run -0 "${make[@]}" --question
		ENVIRONMENT=("$change")
		run -1 "${make[@]}" --question
		"${make[@]}"
		run -0 "${make[@]}" --question
		ENVIRONMENT=()
	done
}

@test "the plugin exports the hosts' entry points alone, and links no Python" {
	same "$(nm -D --defined-only --format=just-symbols "$PLUGIN" | LC_ALL=C sort | xargs)" \
		"PyInit__callblame filter_description filter_event filter_event_early perf_dlfilter_fns start stop"
	lacks "$(readelf -d "$PLUGIN")" libpython
}

# Any other object of libiberty would put the binaries under the LGPL.
@test "of libiberty, only the two objects with a linking exception are linked in" {
	local file
	for file in callblame callblame.so; do
		same "$(grep -oP 'libiberty\.a\(\K[^)]+' "$BUILD/$file.map" | sort -u | xargs)" \
			"cp-demangle.o rust-demangle.o"
	done
}

@test "Rust names demangle with our table of characters" {
	printf '%s 1\n' _RNvCs1234_7mycrate6Func_2 _ZN4shop5Order3new17h0123456789abcdefE >input
	same "$("$CALLBLAME" folded input | xargs)" "mycrate::Func_2 1 shop::Order::new 1"
}
