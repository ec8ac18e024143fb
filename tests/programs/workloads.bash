# shellcheck shell=bash
# Real programs with something to do. Needs build.bash.

# workload NAME SCALE: sets `work` to a command that takes about SCALE hundredths of a second.
# shellcheck disable=SC2016,SC2034 # the programs expand these, and `work` is for the caller
workload() {
	local scale=$2 data=/usr/share/iso-codes/json
	case $1 in
	json) work=("$(json_program -O2 -g)" "$data/iso_3166-1.json" $((scale * 25))) ;;
	sqlite3) work=(sqlite3 :memory: "create table t(id integer primary key, name text, score real);
		with recursive n(i) as (select 1 union all select i + 1 from n where i < $((scale * 6000)))
		insert into t select i, printf('name%d', i * 7919 % 100003), i * 31 % 1000 from n;
		create index by_name on t(name);
		select count(*), sum(length(names)) from (select group_concat(name) names from t group by score);") ;;
	python3) work=(env PYTHONMALLOC=malloc PYTHONHASHSEED=0 /usr/bin/python3 -c "import ast, glob, os
for path in sorted(glob.glob(os.path.dirname(os.__file__) + '/**/*.py', recursive=True))[:$((scale * 6))]:
    ast.parse(open(path, 'rb').read())") ;;
	jq) work=(jq -n --slurpfile in "$data/iso_639-3.json" "[range($((scale / 10 + 1))) | \$in[0][\"639-3\"]
		| group_by(.type) | map({key: .[0].type, value: map(.name | ascii_downcase) | unique | length})
		| from_entries] | length") ;;
	clang) work=(clang++ -O0 -c -o /dev/null "$PROGRAMS/grep.cc") ;;
	clang-format) work=(clang-format --style=LLVM /usr/include/nlohmann/json.hpp) ;;
	node) work=(node -e "const text = require('fs').readFileSync('$data/iso_639-3.json', 'utf8');
		for (let i = 0; i < $scale; i++) require('zlib').deflateSync(JSON.stringify(JSON.parse(text)), { level: 1 })") ;;
	perl) work=(env PERL_HASH_SEED=0 perl -MJSON::PP -e 'local $/; open my $in, "<", $ARGV[0]; my $text = <$in>;
		my $json = JSON::PP->new->canonical; $json->encode($json->decode($text)) for 1 .. $ARGV[1]'
		"$data/iso_3166-1.json" $((scale * 2 / 3 + 1))) ;;
	esac
}
