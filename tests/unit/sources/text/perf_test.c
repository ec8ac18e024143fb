/* The reader of `perf script` text. */
#include "tests/unit/text_input.h"

#define LIBC "(/lib/libc.so.6)\n"
#define HEADER "p 7 1.5: 10 cycles: \n"
#define MAIN "\t            11c7 main+0xd (/bin/p)\n"
#define WORK "\t            1183 work+0xe (/bin/p)\n"
#define MALLOC "\t           98930 malloc+0x0 " LIBC
#define UNWOUND(event) "# event : name = " event ", , exclude_callchain_user = 1\n"
#define HIT(fields) "p 7 [001] 1.5: probe_libc:malloc: (7f7c496b4930)" fields "\n"

TEST(a_branch_counts_where_it_starts)
{
	expect(EVENTS,
	       "p 7 1.5: 1 branches:          401183 work+0xe (/bin/p) =>           498930 "
	       "malloc+0x0 " LIBC,
	       "[branches: samples]\nwork = 1\n");
}

TEST(a_duplicate_is_dropped_only_if_times_are_in_nanoseconds)
{
#define AT(time, event) "p 7 1." time ": 10 " event ": \n" MAIN "\n"
#define TWICE(first, second, event) AT(first, event) AT(second, event) AT(second, event)
	expect(PLAIN, TWICE("000001000", "000002000", "cycles:u"), "main = 2\n");
	expect(PLAIN, TWICE("000001", "000002", "cycles:u"), "main = 3\n");
	expect(PLAIN, TWICE("004000000", "008000000", "cycles:u"), "main = 3\n");
	expect(PLAIN, TWICE("000001000", "000002000", "sched:sched_stat_runtime"), "main = 3\n");
}

TEST(any_field_of_a_header_may_be_missing)
{
	static const struct {
		const char *header, *event, *task, *period;
	} cases[] = {
		{ "p  9002   843.571520:     250000 cpu-clock:ppp: ", "cpu-clock:ppp", "p 0/9002",
		  ", 250000" },
		{ "p 5/6 [003] 1.5: 7 cycles:u:", "cycles:u", "p 5/6", ", 7" },
		{ "p     6 [003]     1.5: sched:sched_switch: prev=a 1 2.0: b: ==> c",
		  "sched:sched_switch", "p 0/6", "" },
		{ "p 6 cpu/event=0x3c,period=5/: ", "cpu/event=0x3c,period=5/", "p 0/6", "" },
		{ "p     6          9 cycles: ", "cycles", "p 0/6", ", 9" },
		{ "p 6 U     1.5: cycles: ", "cycles", "p 0/6", "" },
		{ "p 6 [000] 2020-01-01 10:00:00.000001 1.5: cycles: ", "cycles", "p 0/6", "" },
		{ ":-1    -1 [000] 1.5: cycles: ", "cycles", ":-1 0/0", "" },
		{ "    6     1.5: ", "", " 0/6", "" },
		{ "p     5/6     ", "", "p 5/6", "" },
		{ "p     250000 ", "", "p 0/0", ", 250000" },
		{ "dd cycles: ", "cycles", "dd 0/0", "" },
		{ "dd ", "", "dd 0/0", "" },
	};
	for (size_t i = 0; i < CB_COUNT(cases); i++) {
		char input[300], expected[200];
		snprintf(input, sizeof(input), "%s\n" MAIN "\n", cases[i].header);
		snprintf(expected, sizeof(expected), "[%s: samples]\n<%s> > main = 1%s\n",
			 cases[i].event, cases[i].task, cases[i].period);
		expect(EVENTS | TASKS | PERIODS, input, expected);
	}
}

TEST(a_command_may_hold_anything)
{
	static const char *const commands[] = {
		"a",  "cc1",   "123",  "worker 1", "V8 Worker [2]", "kworker/0:1", "a: b",  "x;y",
		"#1", "# one", "1.5:", "a 1 b:",   "@[x",	    "\"q\"",	   "[007]",
	};
	for (size_t i = 0; i < CB_COUNT(commands); i++) {
		char input[300], expected[200];
		snprintf(expected, sizeof(expected), "[cycles: samples]\n<%s 0/42> > main = 1, 9\n",
			 commands[i]);
		snprintf(input, sizeof(input), "%s    42 [001] 1.5:          9 cycles: \n" MAIN,
			 commands[i]);
		expect(EVENTS | TASKS | PERIODS, input, expected);
		snprintf(input, sizeof(input), "%16s    42 1.5: 9 cycles: %16s main (/bin/p)\n",
			 commands[i], "401136");
		expect(EVENTS | TASKS | PERIODS, input, expected);
	}
	expect(TASKS | PERIODS, "worker 1    42 cycles: \n" MAIN, "<worker 1 0/42> > main = 1\n");
}

TEST(a_frame_is_split_whatever_its_parts_hold)
{
	static const char *const cases[][2] = {
		{ "\t1183 f+0xe (/bin/p)", "f@1175+e{/bin/p}" },
		{ "        1183 f (/bin/p)", "f{/bin/p}" },
		{ "add f (/bin/p)", "f{/bin/p}" },
		{ "\t7f1e214c24d9 f+0x9 (/bin/p)", "f+9{/bin/p}" },
		{ "\tffffffff81000019 f+0x19 ([kernel.kallsyms])",
		  "f@ffffffff81000000+19{[kernel.kallsyms]}" },
		{ "\td70 f+0xffff018fd5dce000 (/lib/ld.so)", "f+ffff018fd5dce000{/lib/ld.so}" },
		{ "\t1183", "[unknown]" },
		{ "\t1183 (/bin/p)", "[unknown]{/bin/p}" },
		{ "\t1183 [unknown] ([unknown])", "[unknown]" },
		{ "\t1183 f(int, void (*)(int))", "f(int, void (*)(int))" },
		{ "\t1183 A<void (int)>::f(int) const (/a b/p (x))",
		  "A<void (int)>::f(int) const{/a b/p (x)}" },
		{ "\t1183 f (/a:)/p)", "f{/a:)/p}" },
		{ "\t1183 f (/bin/p (deleted))", "f{/bin/p}" },
		{ "\t1183 f (/bin/p+0x1183)", "f{/bin/p}" },
		{ "\t1183 A::operator+ (./p)", "A::operator+{./p}" },
		{ "\t1183 A::operator->+0x3 (./p)", "A::operator->@1180+3{./p}" },
		{ "\t1183 <T as U>::f (bpf_prog_1)", "<T as U>::f{bpf_prog_1}" },
		{ "abc RegExp: (a|b+1 (/tmp/perf-1.map)", "RegExp: (a|b+1{/tmp/perf-1.map}" },
		{ "\t1183 La/A;::f->La/B;::g (/m)", "a/A;::f{/m} > a/B;::g_[i]{/m}" },
	};
	for (size_t i = 0; i < CB_COUNT(cases); i++) {
		char input[300], expected[200];
		snprintf(input, sizeof(input), HEADER "%s\n", cases[i][0]);
		snprintf(expected, sizeof(expected), "%s = 1\n", cases[i][1]);
		expect(MODULES | PLACES, input, expected);
	}
}

TEST(inlined_frames_take_the_module_that_holds_them)
{
	expect(MODULES,
	       HEADER
	       "\t99 alias+0x1 (inlined)\n\t1183 a+0xe (inlined)\n\t1183 b+0xe (inlined)\n" WORK,
	       "work{/bin/p} > b_[i]{/bin/p} > a_[i]{/bin/p} > alias = 1\n");
	expect(PLAIN, HEADER "\t99 a+0x1 (inlined)\n\t99 ___asprintf+0x1 (inlined)\n",
	       "___asprintf > a_[i] = 1\n");
	expect(MODULES,
	       HEADER "\t1183 a+0xe\n  p.c:3 (inlined)\n" WORK "  p.c:9\n" MAIN "  p[11c7]\n",
	       "main{/bin/p} > work{/bin/p} > a_[i]{/bin/p} = 1\n");
}

TEST(every_sample_counts)
{
	expect(PERIODS, HEADER WORK MAIN HEADER "\n" WORK "\n" MAIN "\n" HEADER "\n" HEADER MAIN,
	       "main = 1, 10\nmain > work = 2, 20\n[unknown] = 1, 10\n");
	expect(PLAIN, HEADER WORK "\t11c7 main+0xd (/bin/p)", "main > work = 1\n");
	expect(PLAIN, "\n" WORK MAIN "\n\n" MAIN, "main = 1\nmain > work = 1\n");
	expect(PLAIN, "           401136 f\n           401136 f\n", "f = 2\n");
	expect(PLAIN, "              dd      55670a5231e1 f\n", "f = 1\n");
}

TEST(events_stay_apart)
{
	expect(EVENTS | PERIODS, HEADER MAIN "p 7 1.6: faults:u: \n" MAIN HEADER MAIN,
	       "[cycles: samples]\nmain = 2, 20\n[faults:u: samples]\nmain = 1\n");
}

TEST(data_addresses_are_not_frames)
{
	expect(PLAIN,
	       "p 7 1.5: faults:     7ffd00001000 buffer (/bin/p) ffffffff81000001 f+0x1 ([kernel])"
	       "       1a2b3c000\n"
	       "p 7 1.6: faults:     7ffd00001000 buffer (/bin/p)\n" MAIN "       1a2b3c000\n\n"
	       "p 7 1.7: faults: at ffff888012345678 there\n\n",
	       "f = 1\nmain = 1\n[unknown] = 1\n");
}

TEST(records_are_not_samples)
{
	expect(PLAIN,
	       "# ========\n# cmdline : perf record 5 x: \n#\n"
	       "p 0 0.0: PERF_RECORD_COMM: p:7/7\n"
	       "p 7 1.0: PERF_RECORD_NAMESPACES 7/7\n\t\t[0/net: 4/0xf0000000]\n" HEADER MAIN
	       "\nPERF_RECORD_FINISHED_ROUND\np 7 1.7: PERF_RECORD_LOST lost 31\n",
	       "main = 1\nloss: in:11: samples were lost while recording, so counts are too low; "
	       "the first report is \"PERF_RECORD_LOST lost 31\"\n");
}

TEST(a_probe_never_blames_the_grandparent)
{
	expect(EVENTS, HIT("") MALLOC MAIN,
	       "[probe_libc:malloc: calls]\nmain > <gap> > malloc = 1\n" LACKS_CALLER);
	expect(PLAIN, "p 7 probe_libc:malloc: \n" MALLOC MAIN "\t1081 _start+0x21 (/bin/p)\n",
	       "_start > main > <gap> > malloc = 1\n" LACKS_CALLER);
	/* One return address matches by chance. */
	expect(PLAIN, HIT(" caller=0x5551c7") MALLOC MAIN HIT(" caller=0x555183") MALLOC MAIN,
	       "main > <gap> > malloc = 2\n" LACKS_CALLER);
	expect(PLAIN, HIT("") "\t98930 check+0x0 (inlined)\n" MALLOC MAIN,
	       "main > <gap> > malloc = 1\n" LACKS_CALLER);
	expect(PLAIN, HIT(""),
	       "[unknown] = 1\nloss: in: hits of probe_libc:malloc have no stack*\n");
}

TEST(whole_stacks_of_a_probe_get_no_gap)
{
	expect(TASKS, UNWOUND("probe_libc:malloc") HIT("") MALLOC WORK HIT("") MALLOC,
	       "<p 0/7> > work > malloc = 1\n<p 0/7> > <gap> > malloc = 1\n");
	expect(PLAIN, HIT(" caller=0x555183") MALLOC WORK HIT(" caller=5591428") MALLOC WORK,
	       "work > malloc = 2\n");
}

TEST(each_stack_needs_evidence_of_its_own)
{
#define START "\t1080 _start+0x20 (/bin/p)\n"
	expect(PLAIN, HIT("") MALLOC WORK HIT("") MALLOC MAIN START,
	       "work > <gap> > malloc = 1\n_start > main > malloc = 1\n" LACKS_CALLER);
	/* Too deep to unwind in full, but from a call that an unwinder printed. */
	expect(PLAIN, HIT("") MALLOC WORK HIT("") MALLOC WORK MAIN START,
	       "work > malloc = 1\n_start > main > work > malloc = 1\n");
	expect(PLAIN,
	       HIT(" caller=0x555183") MALLOC MAIN
	       "p 8 1.6: probe_libc:malloc: (7f00) caller=0x555183\n" MALLOC WORK,
	       "main > <gap> > malloc = 1\nwork > malloc = 1\n" LACKS_CALLER);
	expect(PLAIN,
	       "p 7 1.5: probe:f: (ffffffff81000000)\n\tffffffff81000001 f+0x1 ([kernel])\n"
	       "\tffffffff81000105 g+0x5 ([kernel])\n",
	       "g > f = 1\n");
}

TEST(kernel_allocations_have_sizes)
{
#define KMALLOC "p 7 1.5: kmem:kmalloc: call_site=g+0x5 ptr=0xff bytes_req=24 bytes_alloc=32\n"
	expect(EVENTS,
	       KMALLOC
	       "\tffffffff81000001 __kmalloc+0x1 ([kernel])\n\tffffffff81000105 g+0x5 ([kernel])\n",
	       "[kmem:kmalloc: calls]\ng > __kmalloc = 1\ng > __kmalloc > <24 bytes> = 1\n");
	expect(PLAIN, KMALLOC KMALLOC, "g > kmalloc = 2\ng > kmalloc > <24 bytes> = 2\n");
}

TEST(source_code_and_trace_errors_are_no_samples)
{
	expect(PLAIN, HEADER WORK "\n|12       goto 1.5: a:\n|13\n" HEADER WORK, "work = 2\n");
	expect(PLAIN,
	       " instruction trace error type 1 time 1.0 cpu 0 pid 7 tid 7 ip 0 code 8: "
	       "Lost\n" HEADER WORK,
	       "work = 1\nloss: in:1: samples were lost*\n");
	expect(SOURCES, HEADER WORK "  p.c:9\n" MAIN "  ??:0\n", "main > work<p.c:9> = 1\n");
}

TEST(headers_of_one_shape_keep_their_own_numbers)
{
	expect(EVENTS | TASKS | PERIODS,
	       "w 1 11/12 1.5: 10 r1: \n" MAIN "\nw 2 13/14 2.5: 20 r1: \n" MAIN
	       "\nw 2 13/14 3.5: 30 r2: \n" MAIN "\nx 2 13/14 3.5: 40 r2: \n" MAIN,
	       "[r1: samples]\n<w 1 11/12> > main = 1, 10\n<w 2 13/14> > main = 1, 20\n"
	       "[r2: samples]\n<w 2 13/14> > main = 1, 30\n<x 2 13/14> > main = 1, 40\n");
}

TEST(probes_give_sizes_and_calls)
{
	expect(PLAIN,
	       UNWOUND("probe_libc:malloc") HIT(" size=24") MALLOC WORK HIT(" size=0x18")
		       MALLOC WORK HIT("") MALLOC WORK,
	       "work > malloc = 3\nwork > malloc > <24 bytes> = 2\n");
	expect(PLAIN,
	       UNWOUND("probe_libc:malloc") HIT(" nmemb=3 size=8") "\t1 calloc " LIBC WORK HIT(
		       " size=8") "\t1 calloc " LIBC WORK,
	       "work > calloc = 2\nwork > calloc > <24 bytes> = 1\n");
	expect(PLAIN, UNWOUND("a:b") "p 7 1.5: 100 a:b: (7f00)\n" MALLOC WORK,
	       "work > malloc = 100\n");
	expect(EVENTS, "p 7 1.5: a:b__return: (7f00 <- 5183) size=1\n" WORK,
	       "[a:b__return: samples]\nwork = 1\n");
}

TEST(a_cut_gives_no_wrong_name)
{
	expect(PLAIN, HEADER MAIN "\n" HEADER WORK "\t11c7 ma",
	       "main = 1\n<gap> > work = 1\nloss: in:6: the input is cut short*\n");
	expect(PLAIN, HEADER MAIN "\np 7 1.6: 10 cyc", "main = 1\nloss: in:4: the input is cut*\n");
	expect(PLAIN, HEADER MAIN "\np 7", "main = 1\nloss: in:4: the input is cut*\n");
	expect(PLAIN, HEADER MAIN "\n" HEADER,
	       "main = 1\n[unknown] = 1\nloss: in:4: the input is cut*\n");
}

TEST(a_cut_at_any_byte_invents_nothing)
{
	static const char whole[] = HEADER WORK MAIN "\n" HEADER MALLOC WORK MAIN;
	for (size_t length = strlen(HEADER WORK MAIN "\n") + 1; length < sizeof(whole); length++) {
		CB_AUTO_FREE char *input = strndup(whole, length);
		CB_SCOPED(cb_profile, profile);
		assert_null(read_string(&profile, input, CB_SOURCE_AUTO, PLAIN));
		assert_int_equal(profile.events.count, 1);
		for (cb_frame frame = 0; frame < profile.frames.count; frame++)
			assert_true(cb_is_one_of(
				cb_profile_info(&profile, frame)->function.name->raw,
				(const char *[]){ "main", "work", "malloc", CB_UNKNOWN, NULL }));
		/* Only a cut at the end of a frame's line can pass unnoticed. */
		assert_true(profile.notes.count || cb_ends_with(input, ")") ||
			    cb_ends_with(input, ")\n"));
	}
}

TEST(bad_lines_are_named)
{
	expect(PLAIN, HEADER WORK MAIN "\n" HEADER WORK MAIN "\tjunk here\n",
	       "error: in:8: expected a sample's header or a frame, not \"junk here\"\n");
	expect(PLAIN, HEADER MAIN "\nWarning:\n", "error: in:4: expected a sample's header*\n");
	expect(PLAIN, HEADER MAIN "\nbad line here\n",
	       "error: in:4: expected a sample's header*\n");
	expect(PLAIN, MAIN "\n" HEADER MAIN, "error: in:1: expected a sample's header before*\n");
	expect(PLAIN, "p 7 1.5: 18446744073709551616 cycles:\n", "error: in:1: the count 1844*\n");
	expect(PLAIN, "# ========\n#\n", "error: in: the input has only a header, and no stacks\n");
	expect(PLAIN, "My run 2\n\n" HEADER MAIN, "main = 1\nnote: in:1: skipped text*\n");
}
