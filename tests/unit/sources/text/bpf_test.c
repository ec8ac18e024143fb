/* The readers of bpftrace's and bcc's output. */
#include "tests/unit/text_input.h"

#define JSON(type, maps) "{\"type\": \"" type "\", \"data\": {" maps "}}\n"
#define REPORT "[10:00:01] Top 3 stacks with outstanding allocations:\n"

TEST(bpftrace_offsets_are_decimal)
{
	expect(PLACES | MODULES,
	       "Attaching 1 probe...\n^C\n\n@[\n    f+16\n0x7f00\n    operator+\n]: 3\n"
	       "@[\n\t1183 g+16 (/bin/p)\n]: 2",
	       "operator+ > 0x7f00 > f+10 = 3\ng@1173+10{/bin/p} = 2\n");
}

TEST(bpftrace_keys_have_several_parts)
{
	expect(TASKS | EVENTS,
	       "@[\n    vfs_read+1\n, \n    read+2\n, bash]: 3\n@[, , idle]: 4\n"
	       "@bytes[sh, \n    read+2\n]: 5\n@bytes[]: 6\n@total: 9\n@start[17]: 123\n",
	       "[: samples]\n<bash 0/0> > read > vfs_read = 3\n<idle 0/0> > [unknown] = 4\n"
	       "[@bytes: samples]\n<sh 0/0> > read = 5\n[unknown] = 6\n"
	       "note: in:11: skipped text that is not part of a stack (2 lines in all)\n");
}

TEST(bpftrace_reports_what_is_missing)
{
	expect(PLAIN, "@[\n f+1\n]: 1\n@[\n g+1\n", "f = 1\nloss: in:5: the input is cut short*\n");
	expect(PLAIN, "Lost 5 events\n@[\n f+1\n]: 1\n", "f = 1\nloss: in:1: samples were lost*\n");
	expect(PLAIN, "@[\n f+1\n@[\n g+1\n]: 1\n", "error: in:3: expected a frame, or*\n");
	expect(PLAIN, "@[\n f+1\n]: -1\n", "error: in:3: expected a frame, or*\n");
	expect(PLAIN, "@[\n f+1\n]: 1\n g+1\n]: 1\n", "error: in:4: expected \"@[\"*\n");
	expect(PLAIN, "@[\n f+1\nsome junk\n]: 1\n", "error: in:3: expected a frame, or*\n");
	expect(PLAIN, "Attaching 2 probes...\n", "error: in: the input has only a header*\n");
}

TEST(bpftrace_frames_keep_their_lines)
{
	expect(SOURCES,
	       "@[\n  memcpy@@V_2+18@./m.c:3\n  [inlined] A::f(int, int)@/a@v1/a.h:9\n"
	       "  f@plt+4\n  <unwind failure>\n]: 4\n",
	       "<gap> > f@plt > A::f(int, int)_[i]</a@v1/a.h:9> > memcpy@@V_2<./m.c:3> = 4\n");
}

TEST(only_a_stack_from_an_entry_gets_a_gap)
{
	expect(PLAIN, "@[\n malloc+0\n main+9\n]: 1\n@[\n malloc+8\n f+0\n main+9\n]: 2\n",
	       "main > <gap> > malloc = 1\nmain > f > malloc = 2\n" LACKS_CALLER);
	expect(PLAIN, "@[\n [inlined] check@m.c:1\n malloc+0@m.c:2\n main+9\n]: 1\n",
	       "main > <gap> > malloc = 1\n" LACKS_CALLER);
	expect(PLAIN, "@[\n fault+5\n,\n f+0\n main+9\n]: 1\n",
	       "main > <gap> > f > fault = 1\n" LACKS_CALLER);
	expect(PLAIN, "@[\n\tffffffff81000000 vfs_read+0\n\tffffffff81000105 ksys_read+5\n]: 1\n",
	       "ksys_read > vfs_read = 1\n");
}

TEST(a_key_can_name_the_caller)
{
	expect(TASKS,
	       "@[\n malloc+0\n main+9\n, sh, caller=, f(int, int)]: 1\n"
	       "@[\n malloc+0\n [inlined] i@a.c:1\n g+3\n main+9\n, sh, caller=, g]: 2\n",
	       "<sh 0/0> > main > f(int, int) > malloc = 1\n<sh 0/0> > main > g > i_[i] > malloc = "
	       "2\n");
}

TEST(stats_give_a_count_and_a_total)
{
	expect(BYTES, "@[\n malloc+4\n]: count 4, average 16, total 64\n", "malloc = 4, 64 B\n");
	expect(BYTES, "@bytes[\n f+4\n, sh]: { .count = 4, .average = 16, .total = 64 }\n",
	       "f = 4, 64 B\n");
	expect(BYTES | PERIODS, "@ns[\n f+4\n]: count 4, average 16, total 64\n", "f = 4, 64\n");
	expect(PLAIN, "@[\n f+4\n]: count 4, average -1, total -4\n",
	       "error: in:3: expected a frame, or*\n");
}

TEST(standard_error_may_be_mixed_in)
{
	expect(PLAIN,
	       "Attached 1 probe\n@[\n f+1\n]: 1\ns.bt:2:3-9: WARNING: odd\n  @[ustack] = "
	       "count();\n"
	       "  ~~~~\nWARNING: Total lost event count: 5\n",
	       "f = 1\nloss: in:8: samples were lost*\nnote: in:5: skipped text*\n");
}

TEST(json_repeats_keys_and_reports_losses)
{
	expect(EVENTS | TASKS | BYTES,
	       JSON("attached_probes",
		    "\"probes\": 1") "\n" JSON("map", "\"@\": {\"\\n f+1\\n m+2\\n,sh\": 1, \"\\n "
						      "f+1\\n m+2\\n,sh\": 2, \",sh\": 5}")
		       JSON("map", "\"@n\": 7") JSON("map", "\"@start\": {\"17\": 9}")
			       JSON("stats", "\"@size\": {\"\\n f+1\\n\": {\"count\": 4, "
					     "\"average\": 2, \"total\": 8}}"),
	       "[: samples]\n<sh 0/0> > m > f = 3\n<sh 0/0> > [unknown] = 5\n"
	       "[@size: samples]\nf = 4, 8 B\n");
	expect(PLAIN,
	       JSON("map", "\"@\": {\"\\n f+1\\n\": 1}") JSON("lost_events", "\"events\": 3"),
	       "f = 1\nloss: in:2: samples were lost*\n");
	expect(PLAIN, "{\"type\": \"map\", \"data\": {\"@\": {\"\\n f+1\\n\": 1, \"\\n g+1\\n\": 2",
	       "f = 1\nloss: in:1: the input is cut short*\n");
	expect(PLAIN, "\n" JSON("map", "\"@\": {\"\\n f+1\\n\": -1}"),
	       "error: in:2: a stack's value must be a whole number*\n");
	expect(PLAIN, "{\n\"data\": {\"@\": {\"\\n f+1\\n\": 1}}, \"type\": \"map\"}", "f = 1\n");
	expect(PLAIN, JSON("stats", "\"@\": {\"\\n f+1\\n\": {\"count\": null, \"total\": 1}}"),
	       "error: in:1: a stack's value must be*\n");
	expect(PLAIN, JSON("map", "\"@\": {,}"), "error: in:1: bad JSON: *\n");
}

TEST(a_json_map_may_be_longer_than_any_line)
{
	CB_SCOPED(cb_buf, input);
	cb_buf_puts(&input, "{\"type\": \"map\", \"data\": {\"@\": {\"\\n f+1\\n\": 1");
	for (int i = 0; i < 3000; i++)
		cb_buf_printf(&input, ", \"\\n%1000s\\n\": 1", "f+1");
	cb_buf_puts(&input, "}}}\n");
	expect_as(CB_SOURCE_BPFTRACE, PLAIN, cb_buf_text(&input), "f = 3001\n");
}

TEST(bcc_separators_and_tasks_are_no_frames)
{
	expect(TASKS | MODULES,
	       "Sampling at 49 Hertz of PID 7 by user + kernel stack for 5 secs.\n\n"
	       "    fault+0x0 [kernel]\n    --\n    0x0000000000401136 f+0x3 [p]\n    [unknown] "
	       "[unknown]\n"
	       "    -                a (b) (7)\n        12\n\n"
	       "    g\n    [Missed User Stack]\n    -                p (8)\n        3\n\n"
	       "WARNING: 1 stack traces could not be displayed.\n",
	       "<a (b) 7/0> > [unknown] > f{p} > fault{kernel} = 12\n<p 8/0> > <gap> > g = 3\n"
	       "loss: in:15: samples were lost*\n");
	expect(TASKS, "  f\n  main\n    1\n\n  b'g'\n  401136           add\n    b'p' [7]\n    2\n",
	       "main > <gap> > f = 1\n<p 7/0> > add > <gap> > g = 2\n" LACKS_CALLER);
}

TEST(stackcount_probes_a_function_at_its_entry)
{
	static const char *const patterns[] = { "c:malloc",  "p:c:malloc",     "malloc",
						"p::malloc", "t:kmem:kmalloc", "u:p:grow" };
	for (size_t i = 0; i < CB_COUNT(patterns); i++) {
		char input[200];
		snprintf(input, sizeof(input),
			 "Tracing 1 functions for \"%s\"... Hit Ctrl-C to end.\n^C\n10:00:01\n"
			 "  malloc\n  main\n    12\n\nDetaching...\n",
			 patterns[i]);
		expect(PLAIN, input,
		       i < 2 ? "main > <gap> > malloc = 12\n" LACKS_CALLER
			     : "main > malloc = 12\n");
	}
}

TEST(stackcount_without_its_banner_blames_no_grandparent)
{
	static const char *const lacking[] = {
		"  malloc\n  main\n    12\n",
		"  b'malloc'\n  b'main'\n    p [7]\n    12\n",
		"  malloc+0x0\n  main+0x9\n    12\n",
		"  7f0000001000     malloc\n  401136           main\n    12\n",
	};
	for (size_t i = 0; i < CB_COUNT(lacking); i++)
		expect(PLAIN, lacking[i], "main > <gap> > malloc = 12\n" LACKS_CALLER);
	expect(PLAIN, "  f+0x14\n  main+0x9\n    12\n", "main > f = 12\n");
	expect(PLAIN, "  ffffffff81000010 f\n  ffffffff81000120 g\n    12\n", "g > f = 12\n");
	/* profile takes its stacks anywhere. */
	expect(PLAIN, "    f\n    main\n    -                p (7)\n        12\n",
	       "main > f = 12\n");
}

TEST(memleak_gives_its_last_report)
{
	expect(BYTES | MODULES | SOURCES,
	       "Attaching to pid 7, Ctrl+C to quit.\n" REPORT
	       "\t16 bytes in 1 allocations from stack\n\t\tf+0x17 [p]\n" REPORT
	       "\taddr = 5610 size = 16\n"
	       "\t64 bytes in 4 allocations from stack\n\t\t0x0000000000401136\tf+0x17 "
	       "[p]\n\t\tmain+0x4e [p]\n"
	       "8 bytes in 1 allocations from stack\n\t0 [<0000000000401136>] g+0x1 /s/g.c:4\n"
	       "\t1 [<0000000000401200>] <null sym>\n",
	       "main{p} > f{p} > <blocks> = 4, 64 B\n[unknown] > g</s/g.c:4> > <blocks> = 1, 8 B\n"
	       "note: in: of memleak's 2 reports, the last is shown\n");
	expect(PLAIN,
	       "[1:0:1] Top 1 stacks with outstanding allocations:\n"
	       "\t16 bytes in 1 allocations from stack\n\t\tf+0x17 [p]\n",
	       "f > <blocks> = 1\nloss: in: memleak shows only its top 1 stacks*\n");
	expect(PLAIN, REPORT "\t16 bytes in 1 allocations from stack\n\t\tf+0x17 [p]\n\t\tma",
	       "<gap> > f > <blocks> = 1\nloss: in:4: the input is cut short*\n");
}
