callblame(1) "callblame @VERSION@"

# NAME

callblame - find the functions that cause a program's calls and allocations

# SYNOPSIS

*callblame* [_REPORT_] [_OPTION_...] [_INPUT_...]++
*callblame run* [--budget _FILE_] [_OPTION_...] -- _PROGRAM_ [_ARG_...]++
*callblame attach* [_OPTION_...] --for 5s _PID_++
*callblame snapshot* [--for 30s] [_OPTION_...] _PID_++
*callblame diff* [_OPTION_...] _OLD_ _NEW_++
*callblame check* --budget _FILE_ [--update] [--tolerance 5%] [_INPUT_...]++
*callblame path* uftrace|perf

# DESCRIPTION

*callblame* shows which of your functions allocate a program's memory, which of
them leak it, and why the process is as large as it is.

For each watched function, such as malloc, operator new or a constructor, it
prints a table of the functions that call it most. Blame passes through the
standard library, so the rows are your own functions. The mark (indirect) says
that a tail call may have hidden a nearer caller. With debug information, a row
has its file and line. Under *run*, it also has its share of the peak and of
the leaks.

_INPUT_ is a uftrace or perf recording, a pprof profile, or stacks as text from
perf script, DTrace, bpftrace, bcc, Java or a folded file. It is recognised by
content and may be gzipped; - is standard input, and several are added together.
The default is uftrace.data, else perf.data.

Results go to standard output and messages to standard error. On a terminal,
work that takes over a second shows its progress there too. The same reports are
available inside both tracers:

```
uftrace script -S "$(callblame path uftrace)" -- --top 5
perf script --dlfilter "$(callblame path perf)" --dlarg top=5
```

# COMMANDS

*run*
	Record _PROGRAM_ and all that it starts, then report. If it fails, the
	tables still print.

*snapshot*
	Report on a *run* that is under way, or on a process under one, without stopping it.
	Only what running processes hold counts as live.

*attach*
	Count the calls of a running process for a time, through probes that are
	removed afterwards. Peak and leaks are those of the blocks allocated in that
	time. It needs root.

*diff*
	Show old, new and change for each caller, largest change first.

*check*
	Name each caller or total that is over its budget.

*path*
	Print the file to pass to uftrace's -S or to perf's --dlfilter.

# REPORTS

*callers*
	Who calls each watched function. The default watch list also yields
	"allocations", which counts each heap allocation once.

*top*
	Self and total cost of each function.

*libs*
	Self and total cost of each library.

*tree*
	The merged call tree.

*numa*
	Local and remote memory accesses, from a perf recording.

*sizes*
	A histogram of the sizes passed to each watched function.

*timeline*
	Live bytes over time by caller, beside resident memory, and the callers
	that only grow.

*memory*
	The highest resident size, split into live blocks, the allocator, mappings,
	stacks, files and other; and the program's own mappings by caller.

*folded*
	One line for each stack, for flame graph tools.

*pprof*
	The profile in pprof's format, which is also an input. It is never
	written to a terminal.

*html*
	One page that works offline, with the tables and a flame graph.

# SETTINGS

The setting --min-percent is also CALLBLAME\_MIN\_PERCENT in the environment or
the env file, and min-percent=_VALUE_ as a --dlarg; so for all of them. A flag
beats the environment, which beats the file.

A _LIST_ is separated by commas. A pattern is an exact name, a name with \*
wildcards, /regex/, file:GLOB (a source file) or lib:GLOB (a module).

*--watch* _LIST_
	One table for each [TITLE=]PATTERN[@argN], where argument N
	holds a size, as in Arena::alloc@arg2. With PATTERN@freeN under the same title,
	which frees its argument N, the table is a pool's and has a peak and leaks.
	Default: List=List::List, Str=Str::Str, Str=BigStr::BigStr,
	slice=Str::slice, slice=BigStr::slice,
	Tuple2=Tuple2::Tuple2, Tuple3=Tuple3::Tuple3, Tuple4=Tuple4::Tuple4,
	operator new, operator new[], malloc, calloc, realloc.

*--skip* _LIST_
	Frames that blame passes through: patterns, "runtime" for the standard
	libraries and the allocators, "wrappers" for those and the functions that
	only hand an allocation on, or "none" to blame the direct caller.
	Default: runtime.

*--own* _LIST_
	Blame the nearest frame that matches.

*--focus* _LIST_
	Keep only the stacks that hold a match.

*--exclude* _LIST_
	Drop the stacks that hold a match.

*--suppress* _FILE_
	Take the blocks that the file's *leak:*_PATTERN_ lines match out of the leaks.
	It is in the format of LeakSanitizer and heaptrack.

*--top* _N_
	Rows in each table; 0 is all. Default: 10.

*--depth* _N_
	Callers in each row; 3 shows "parse <- load <- main". Default: 1.

*--source* _N_
	Lines of source code under each row of text, around its line. Default: 0.

*--inclusive*
	Count a call for every function above it, not just for its caller.

*--names* simple|templates|full
	Spell functions as List::List, as List<int>::List, or with their
	parameters too. Default: simple.

*--by* none|thread|process
	Keep tasks apart. Default: none.

*--value* calls|samples|period|bytes|time|peak|resident|leaked|temporary|lost|auto
	What ranks rows and weights stacks. "auto" is the count, or time for
	top, libs and tree on a trace. Default: auto.

*--report* callers|top|libs|tree|numa|sizes|timeline|memory|folded|pprof|html
	A list of the reports to print. Default: callers.

*--format* text|tsv|json
	How to write tables. Default: text.

*--output* _FILE_, *-o* _FILE_
	Write to a file, which is replaced only once it is complete.

*--sort* self|total
	The order of top and libs. Default: self.

*--granularity* function|line|address|library
	What a row or a node stands for. "line" and "address" keep the call sites
	in one function apart. Default: function.

*--inline*, *--no-inline*
	Whether an inlined function is a frame of its own. It is, unless turned off.

*--invert*
	Grow the tree from the innermost frames.

*--hide-skipped*
	Leave the frames that *--skip* passes over out of top, tree and folded.

*--min-percent* _P_
	Cut the tree's branches below this share. Default: 0.

*--event* _NAME_
	Report on this perf event alone.

*--from* auto|uftrace|perf-data|perf-script|dtrace|bpftrace|bcc|java|folded|pprof
	The kind of input. Default: auto.

*--recover*, *--no-recover*
	Whether to restore the callers that perf's frame-pointer stacks omit. It
	is on unless turned off, which gives perf's own stacks.

*--topology* _FILE_
	NUMA nodes to use in place of the recorded ones.

# OPTIONS

*--env* _FILE_
	The env file to read in place of ./callblame.env; also CALLBLAME\_ENV.

*--help*, *-h*
	Print a summary, with examples.

*--version*, *-V*
	Print the version.

## For run

*--perf*
	Record with perf's probes, as a static program needs. They need root, and
	are removed afterwards. With *--value* calls or bytes, the probes for peak
	and leaks are left out, which is several times faster.

*--call-graph* _KIND_
	How *--perf* gets its stacks. *dwarf*, the default, copies 8192 bytes of the
	stack for each call, and *dwarf,*_BYTES_ that many. *fp* follows frame
	pointers: far smaller, but more callers are [unknown].

*--keep* _FILE_
	Save the whole profile there, as pprof. It must not exist. Here and in *-o*,
	%p is the program's process id, %t is the time, and %% is a percent sign.

*--sample* _SIZE_
	Take a stack about once for each _SIZE_ that is allocated, such as 512KiB,
	and report estimates.

*--every* _TIME_
	Also save the profile this often while the program runs, and sooner when its
	memory grows by a quarter or nears its cgroup's limit. With no %t in the name,
	each save replaces the last.

*--dry-run*
	Print the commands that would record.

## For attach and snapshot

*--for* _TIME_
	How long to count, as in 500ms, 5s or 2m. A snapshot then reports on that
	window alone. *attach* also takes *--call-graph* and *--keep*.

## For check, and for run with a budget

*--budget* _FILE_
	The budget to hold the input against: a text file to commit and edit.

*--forbid* _LIST_
	Fail if any watched call is made beneath a function that matches, and print
	those stacks. It needs no budget. A pattern that names no function, or one
	that was never called, is an error.

*--update*
	Write the budget from the input.

*--tolerance* _P_
	Allow this many percent more.

*--slack* _N_
	Allow _N_ more of every value, or of some, as in calls=10,bytes=4096.

*--limit* _VALUES_
	With *--update*: the values to limit, as in calls,peak,leaked.

*--totals*
	With *--update*: limit the totals alone.

# EXIT STATUS

0 when done, 1 when over budget or on a forbidden call, and 2 on an error. For *check*, an empty, cut
or lossy recording is an error. If the program under *run* fails, the status is
the program's own, or 128 plus the signal that killed it.

# ENVIRONMENT

CALLBLAME\_ followed by a setting's name
	See *SETTINGS*. A misspelt name is an error.

NO\_COLOR
	Turns colour off.

COLUMNS
	The width that text tables fit.

DEBUGINFOD\_URLS
	Servers to ask for debug files that are not installed.

# FILES

./callblame.env
	Settings as CALLBLAME\_TOP=5, one on each line. No shell reads it. Unless
	it was named, it cannot send output outside its own folder.

share/doc/callblame, under the prefix of the install
	The full manual, which starts at README.md, and callblame.env.example.

# EXAMPLES

Find who allocates, change the code, and see what that did:

```
callblame run --keep before.pb.gz -- ./prog input.txt
callblame run --keep after.pb.gz -- ./prog input.txt
callblame diff before.pb.gz after.pb.gz
```

Set a budget, and fail a later build that exceeds it:

```
callblame run --budget allocs.budget --update -- ./prog input.txt
callblame run --budget allocs.budget --tolerance 5% -- ./prog input.txt
```

See where the time goes:

```
perf record -g ./prog
callblame top --sort total
callblame html -o report.html
```

# SEE ALSO

*uftrace*(1), *uftrace-script*(1), *perf-record*(1), *perf-probe*(1),
*perf-dlfilter*(1)
