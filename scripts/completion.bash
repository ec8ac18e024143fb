# Bash completion for callblame. It needs the bash-completion package.
# shellcheck shell=bash

# _callblame_offer WORDS [PREFIX]
_callblame_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -P "${2-}" -W "$1" -- "${cur#"${2-}"}")
}

# Completes the value of the flag in $prev, or fails if that takes none.
_callblame_value() {
	case $prev in
	--names | --by | --value | --format | --sort | --granularity | --from)
		# --help lists the choices under the flag.
		_callblame_offer "$(callblame --help | sed -n "/^  $prev /,/^  -/s/^    //p" | tr -d ,)"
		;;
	--call-graph) _callblame_offer 'dwarf fp' ;;
	--report) _callblame_offer "$reports" "${cur%"${cur##*,}"}" ;;
	-o | --output | --env | --suppress | --topology | --keep | --budget) _filedir ;;
	--watch | --skip | --own | --focus | --exclude | --top | --depth | --source) ;;
	--min-percent | --event | --every | --sample | --for | --forbid | --tolerance | --slack | --limit) ;;
	*) return 1 ;;
	esac
}

_callblame() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split
	_init_completion -s || return

	local reports='callers top libs tree numa sizes timeline memory folded pprof html'
	local valued='--watch --skip --own --focus --exclude --top --depth --source --names --by --value
		--report --format --output --sort --granularity --min-percent --event --from
		--suppress --topology --env'
	local budget='--budget --forbid --update --tolerance --slack --limit --totals'
	local flags="$valued --hide-skipped --inclusive --inline --no-inline --invert --recover --no-recover --help --version"

	# The first word that is neither a flag nor a flag's value says what is being done.
	local i action=
	for ((i = 1; i <= cword; i++)); do
		if [[ $action == run && (${words[i - 1]} == -- || ${words[i]} == [^-]*) ]]; then
			# COMP_WORDS, unlike words, is also split at each =.
			_command_offset $((COMP_CWORD - cword + i))
			return
		elif ((i == cword)); then
			break
		elif [[ " $valued -o --every --sample --for --call-graph --keep --budget --forbid --tolerance --slack --limit " == *[[:space:]]"${words[i]}"[[:space:]]* ]]; then
			((++i))
		elif [[ ! $action && ${words[i]} != -* ]]; then
			action=${words[i]}
		fi
	done

	_callblame_value && return
	case $action,$cur in
	path,*) _callblame_offer 'uftrace perf' ;;
	run,*) _callblame_offer "$flags --perf --call-graph --keep --every --sample --dry-run $budget --" ;;
	attach,-*) _callblame_offer "$flags --for --call-graph --keep" ;;
	snapshot,-*) _callblame_offer "$flags --for" ;;
	attach,* | snapshot,*) _pids ;;
	check,-*) _callblame_offer "$flags $budget" ;;
	*,-*) _callblame_offer "$flags" ;;
	*)
		_filedir
		[[ $action ]] || _callblame_offer "run snapshot attach diff check path $reports"
		;;
	esac
}

complete -F _callblame callblame
