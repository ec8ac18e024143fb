/* The readers of DTrace, bpftrace, Java and folded text, and what all text formats share. */
#include "text_input.h"

#include "callblame/limits.h"

#define DTRACE_HEADER "CPU     ID                    FUNCTION:NAME\n  0  64091   :tick-60s \n\n"
#define DUMP "2020-01-01 10:00:00\nFull thread dump OpenJDK 64-Bit Server VM (17 mixed mode):\n\n"
#define THREAD                                                                                     \
	"\"a \"b\"\" #1 prio=5 tid=0x7f00 nid=0x10 runnable  [0x7f00]\n"                           \
	"   java.lang.Thread.State: RUNNABLE\n"                                                    \
	"\tat A.f(A.java:2)\n\t- locked <0x01> (a java.lang.Object)\n\tat A.main(A.java:9)\n"

static void dtrace_has_a_header_of_any_length(void **state)
{
	(void)state;
	expect(PLAIN, "  a`f+0x1\n  a`main+0x2\n  3\n", "a`main > a`f = 3\n");
	expect(PLAIN, "f\nmain\n3\ng\n4", "main > f = 3\ng = 4\n");
	expect(PLAIN, "dtrace: description 'x' matched 1 probe\n^C\n" DTRACE_HEADER "  f\n  3\n",
	       "f = 3\n");
	expect(PLAIN, "one\ntwo\n\nthree\n  f\n  3\n",
	       "f = 3\nnote: in:1: skipped text that is not part of a stack (3 lines in all)\n");
	expect(PLAIN, DTRACE_HEADER, "error: in: the input has only a header, and no stacks\n");
}

static void dtrace_stacks_end_only_at_a_count(void **state)
{
	(void)state;
	expect(PLAIN, DTRACE_HEADER "  unix`read\n\n  libc`read\n  2\n\n\n  5\n\n" DTRACE_HEADER,
	       "libc`read > unix`read = 2\n[unknown] = 5\n");
	expect(TASKS, "\n  bash      \n        a`f\n    2\n\n   4242\n        a`f\n    3\n",
	       "<bash 0/0> > a`f = 2\na`f = 3\n");
}

static void dtrace_frames_keep_their_names(void **state)
{
	(void)state;
	expect(PLACES,
	       "  LZ4_compress+0x1\n  a`X::operator+\n  a`X::operator->+0x2\n  0x10f\n  1\n",
	       "0x10f > a`X::operator->+2 > a`X::operator+ > LZ4_compress+1 = 1\n");
	expect(PLAIN, "  Ljava/io/A;::f->LB;::g\n  a`b->c\n  List::f(decltype(a->b))\n  1\n",
	       "List::f(decltype(a->b)) > a`b > c_[i] > java/io/A;::f > B;::g_[i] = 1\n");
	expect(PLAIN, "  A.f(A.java:1)\n  A.g(A.java:2)\n  7\n",
	       "A.g(A.java:2) > A.f(A.java:1) = 7\n");
}

static void java_signatures_and_class_marks_are_dropped(void **state)
{
	(void)state;
	expect(PLAIN, "  La/B;::<init>(ILa/C;)V+0x1\n  LMain:.run\n  a/B.f(I)V\n  m`La/B\n  1\n",
	       "m`La/B > a/B.f(I)V > Main:.run > a/B;::<init> = 1\n");
}

static void dtrace_reports_what_is_missing(void **state)
{
	(void)state;
	expect(PLAIN, "  a`f\n  1\n\n  a`g\n", "a`f = 1\nloss: in:4: the input is cut short*\n");
	expect(PLAIN, DTRACE_HEADER "  a`f\n",
	       "error: in:4: the input ends inside its first stack\n");
	expect(PLAIN, "  a`f\n  1\n\nKilled\n  a`g\n  1\n", "error: in:4: expected a frame*\n");
	expect(PLAIN, "dtrace: 9 aggregation drops on CPU 0\n  a`f\n  1\n",
	       "a`f = 1\nloss: in:1: samples were lost*\n");
	expect(PLAIN, "  a`f\n  1,000\n\n  a`g\n  1\n",
	       "error: in:2: expected a frame, or a whole*\n");
}

static void bpftrace_offsets_are_decimal(void **state)
{
	(void)state;
	expect(PLACES | MODULES,
	       "Attaching 1 probe...\n^C\n\n@[\n    f+16\n0x7f00\n    operator+\n]: 3\n"
	       "@[\n\t1183 g+16 (/bin/p)\n]: 2",
	       "operator+ > 0x7f00 > f+10 = 3\ng@1173+10{/bin/p} = 2\n");
}

static void bpftrace_keys_have_several_parts(void **state)
{
	(void)state;
	expect(TASKS | EVENTS,
	       "@[\n    vfs_read+1\n, \n    read+2\n, bash]: 3\n@[, , idle]: 4\n"
	       "@bytes[sh, \n    read+2\n]: 5\n@bytes[]: 6\n@total: 9\n@start[17]: 123\n",
	       "[: samples]\n<bash 0/0> > read > vfs_read = 3\n<idle 0/0> > [unknown] = 4\n"
	       "[@bytes: samples]\n<sh 0/0> > read = 5\n[unknown] = 6\n"
	       "note: in:11: skipped text that is not part of a stack (2 lines in all)\n");
}

static void bpftrace_reports_what_is_missing(void **state)
{
	(void)state;
	expect(PLAIN, "@[\n f+1\n]: 1\n@[\n g+1\n", "f = 1\nloss: in:5: the input is cut short*\n");
	expect(PLAIN, "Lost 5 events\n@[\n f+1\n]: 1\n", "f = 1\nloss: in:1: samples were lost*\n");
	expect(PLAIN, "@[\n f+1\n@[\n g+1\n]: 1\n", "error: in:3: expected a frame, or*\n");
	expect(PLAIN, "@[\n f+1\n]: -1\n", "error: in:3: expected a frame, or*\n");
	expect(PLAIN, "@[\n f+1\n]: 1\n g+1\n]: 1\n", "error: in:4: expected \"@[\"*\n");
	expect(PLAIN, "@[\n f+1\nsome junk\n]: 1\n", "error: in:3: expected a frame, or*\n");
	expect(PLAIN, "Attaching 2 probes...\n", "error: in: the input has only a header*\n");
}

static void java_samples_end_at_a_blank_line(void **state)
{
	(void)state;
	expect(MODULES,
	       "p.A.<init>(Native Method)\np.A$$Lambda$1/0x08.run(Unknown Source)\n\n\n"
	       "  at app//p.A.f(A.java:1)\n  at java.base/java.lang.Thread.run(Thread.java:8)\n\n"
	       "p.A.f(A.java:2)\njava.lang.Thread.run(java.base@17.0.1/Thread.java:8)",
	       "p.A$$Lambda$1/0x08.run > p.A.<init> = 1\n"
	       "java.lang.Thread.run{java.base} > p.A.f = 2\n");
	expect(PLAIN, "Samples\nA.f(A.java:1)\n", "A.f = 1\nnote: in:1: skipped text*\n");
	expect(PLAIN, "A.f(A.java:1)\n\nA.g(A.java\nA.f(A.java:1)\n",
	       "error: in:3: expected a frame*\n");
	expect(PLAIN, "A.f(A.java:1)\nA.g(A.j", "<gap> > A.f = 1\nloss: in:2: the input is cut*\n");
}

static void thread_dumps_add_up(void **state)
{
	(void)state;
	expect(TASKS, DUMP THREAD THREAD "\nJNI global refs: 7\n\n" DUMP THREAD,
	       "<a \"b\" 0/16> > A.main > A.f = 3\n");
	expect(PLAIN, THREAD "\n\"VM Thread\" nid=0x11 runnable\n",
	       "A.main > A.f = 1\nnote: in: threads with no Java frames are not counted (1 in "
	       "all)\n");
	expect(PLAIN, DUMP THREAD "junk\n", "error: in:9: expected a frame*\n");
}

static void a_deadlock_report_adds_no_stack(void **state)
{
	(void)state;
	expect(PLAIN,
	       DUMP THREAD "\nJNI global refs: 7\n\nFound one Java-level deadlock:\n====\n"
			   "\"a\":\n\tat A.f(A.java:2)\n\nFound 1 deadlock.\n\n" DUMP THREAD,
	       "A.main > A.f = 2\n");
}

static void folded_spelling_is_undone(void **state)
{
	(void)state;
	expect(PLACES | MODULES, "m`a+0x10;b_[i]+0x2;operator new 3\n",
	       "m`a+10{m} > b_[i]+2 > operator new = 3\n");
	expect(PLAIN, "# comment\n#a;Lb/c->d 1\n\na b 2\t3 \nz;y 0\n;a 1\n 4\n",
	       "#a > Lb/c->d = 1\na b 2 = 3\n[unknown] = 4\n[unknown] > a = 1\n");
	expect(PLAIN, "main 1\nmain 2", "main = 3\n");
	expect(PLAIN, "A title\nmain;f 1\n", "main > f = 1\nnote: in:1: skipped text*\n");
}

static void folded_counts_are_whole_and_never_wrap(void **state)
{
	(void)state;
	expect(PLAIN, "a;b\na;c 1\n",
	       "error: in:1: expected frames, a space and a whole number*\n");
	expect(PLAIN, "a;b 1\na;c 1.5\n", "error: in:2: expected frames*\n");
	expect(PLAIN, "a;b 1\na;c -1\n", "error: in:2: expected frames*\n");
	expect(PLAIN, "a;b 18446744073709551615\n", "a > b = 18446744073709551615\n");
	expect(PLAIN, "a;b 18446744073709551616\n", "error: in:1: the count 1844*\n");
	expect(PLAIN, "a;b 18446744073709551615\nc 1\n", "error: in:2: *\n");
}

static void input_with_no_stacks_says_why(void **state)
{
	(void)state;
	expect(PLAIN, "", "error: in: the input is empty: it has no stacks\n");
	expect(PLAIN, "\n \n", "error: in: the input is empty: it has no stacks\n");
	expect(PLAIN, "\nDear reader,\nhello\n",
	       "error: in:2: unrecognised format: \"Dear reader,\"*\n");
	expect(PLAIN, "a;b 1\ra;c 2\r", "error: in:1: the lines end in CR alone*\n");
	expect_as(CB_SOURCE_JAVA, PLAIN, "", "error: in: the input is empty*\n");
}

static void a_named_format_is_not_guessed(void **state)
{
	(void)state;
	expect_as(CB_SOURCE_FOLDED, PLAIN, "p 7 1.5: e: 3\n", "p 7 1.5: e: = 3\n");
	expect_as(CB_SOURCE_DTRACE, PLAIN, "a;b 1\n2\n", "a;b 1 = 2\n");
}

/* How one format writes a stack of one sample. */
struct spelling {
	const char *open, *frame, *close;
	bool root_first;
};

static void write_random_stacks(struct cb_buf *out, const struct spelling *spelling)
{
	uint64_t seed = 1;
	for (int stack = 0; stack < 500; stack++) {
		uint64_t bits = cb_mix(seed++);
		unsigned depth = 2 + bits % 6;
		cb_buf_puts(out, spelling->open);
		for (unsigned i = 0; i < depth; i++) {
			unsigned level = spelling->root_first ? i : depth - 1 - i;
			cb_buf_printf(out, spelling->frame, (int)(bits >> (8 + 2 * level) & 3));
		}
		cb_buf_puts(out, spelling->close);
	}
}

static void the_same_stacks_read_the_same_in_every_format(void **state)
{
	(void)state;
	static const struct spelling spellings[] = {
		{ "", "A.f%d;", " 1\n", true },
		{ "p 7 1.5: cycles: \n", "\t1183 A.f%d+0x1 (/bin/p)\n", "\n", false },
		{ "\n", "    A.f%d+0x1\n", "      1\n", false },
		{ "@[\n", "    A.f%d+1\n", "]: 1\n", false },
		{ "", "A.f%d(A.java:1)\n", "\n", false },
		{ "\"t\" nid=0x1\n", "\tat A.f%d(Native Method)\n", "", false },
	};
	CB_SCOPED(cb_buf, expected);
	for (size_t i = 0; i < CB_COUNT(spellings); i++) {
		CB_SCOPED(cb_buf, input);
		CB_SCOPED(cb_profile, profile);
		write_random_stacks(&input, &spellings[i]);
		assert_null(read_string(&profile, cb_buf_text(&input), CB_SOURCE_AUTO, PLAIN));
		assert_int_equal(profile.events.items[0]->tree.sums[CB_SAMPLES], 500);
		if (!i)
			spell_profile(&expected, &profile, PLAIN);
		expect(PLAIN, cb_buf_text(&input), cb_buf_text(&expected));
	}
}

static void depth_has_a_limit(void **state)
{
	(void)state;
	CB_SCOPED(cb_buf, input);
	CB_SCOPED(cb_profile, profile);
	cb_buf_puts(&input, "p 7 1.5: cycles:\n");
	for (size_t i = 0; i < CB_MAX_DEPTH; i++)
		cb_buf_puts(&input, "\t1 f\n");
	assert_null(read_string(&profile, cb_buf_text(&input), CB_SOURCE_AUTO, PLAIN));
	assert_int_equal(profile.events.items[0]->tree.count, CB_MAX_DEPTH + 1);
	cb_buf_puts(&input, "\t1 f\n");
	expect(PLAIN, cb_buf_text(&input), "error: in:65538: the stack is too deep*\n");
}

/* Enough distinct lines to empty the cache, in the middle of a stack. */
static void ever_new_addresses_are_one_stack(void **state)
{
	(void)state;
	CB_SCOPED(cb_buf, input);
	for (unsigned i = 0; i < 30000; i++)
		cb_buf_printf(&input, "p %u 1.5: cycles:\n\t1 f\n\t7f00%08x g%1000s\n\t2 main\n\n",
			      i, i, "");
	expect_as(CB_SOURCE_AUTO, PLAIN, cb_buf_text(&input), "main > g > f = 30000\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dtrace_has_a_header_of_any_length),
		cmocka_unit_test(dtrace_stacks_end_only_at_a_count),
		cmocka_unit_test(dtrace_frames_keep_their_names),
		cmocka_unit_test(java_signatures_and_class_marks_are_dropped),
		cmocka_unit_test(dtrace_reports_what_is_missing),
		cmocka_unit_test(bpftrace_offsets_are_decimal),
		cmocka_unit_test(bpftrace_keys_have_several_parts),
		cmocka_unit_test(bpftrace_reports_what_is_missing),
		cmocka_unit_test(java_samples_end_at_a_blank_line),
		cmocka_unit_test(thread_dumps_add_up),
		cmocka_unit_test(a_deadlock_report_adds_no_stack),
		cmocka_unit_test(folded_spelling_is_undone),
		cmocka_unit_test(folded_counts_are_whole_and_never_wrap),
		cmocka_unit_test(input_with_no_stacks_says_why),
		cmocka_unit_test(a_named_format_is_not_guessed),
		cmocka_unit_test(the_same_stacks_read_the_same_in_every_format),
		cmocka_unit_test(depth_has_a_limit),
		cmocka_unit_test(ever_new_addresses_are_one_stack),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
