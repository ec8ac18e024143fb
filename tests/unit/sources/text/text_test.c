/* The readers of DTrace and folded text, and what all text formats share. */
#include "tests/unit/text_input.h"

#include "callblame/limits.h"

#define DTRACE_HEADER "CPU     ID                    FUNCTION:NAME\n  0  64091   :tick-60s \n\n"

TEST(dtrace_has_a_header_of_any_length)
{
	expect(PLAIN, "  a`f+0x1\n  a`main+0x2\n  3\n", "a`main > a`f = 3\n");
	expect(PLAIN, "f\nmain\n3\ng\n4", "main > f = 3\ng = 4\n");
	expect(PLAIN, "dtrace: description 'x' matched 1 probe\n^C\n" DTRACE_HEADER "  f\n  3\n",
	       "f = 3\n");
	expect(PLAIN, "one\ntwo\n\nthree\n  f\n  3\n",
	       "f = 3\nnote: in:1: skipped text that is not part of a stack (3 lines in all)\n");
	expect(PLAIN, DTRACE_HEADER, "error: in: the input has only a header, and no stacks\n");
}

TEST(dtrace_stacks_end_only_at_a_count)
{
	expect(PLAIN, DTRACE_HEADER "  unix`read\n\n  libc`read\n  2\n\n\n  5\n\n" DTRACE_HEADER,
	       "libc`read > unix`read = 2\n[unknown] = 5\n");
	expect(TASKS, "\n  bash      \n        a`f\n    2\n\n   4242\n        a`f\n    3\n",
	       "<bash 0/0> > a`f = 2\na`f = 3\n");
}

TEST(dtrace_frames_keep_their_names)
{
	expect(PLACES,
	       "  LZ4_compress+0x1\n  a`X::operator+\n  a`X::operator->+0x2\n  0x10f\n  1\n",
	       "0x10f > a`X::operator->+2 > a`X::operator+ > LZ4_compress+1 = 1\n");
	expect(PLAIN, "  Ljava/io/A;::f->LB;::g\n  a`b->c\n  List::f(decltype(a->b))\n  1\n",
	       "List::f(decltype(a->b)) > a`b > c_[i] > java/io/A;::f > B;::g_[i] = 1\n");
	expect(PLAIN, "  A.f(A.java:1)\n  A.g(A.java:2)\n  7\n",
	       "A.g(A.java:2) > A.f(A.java:1) = 7\n");
}

TEST(java_signatures_and_class_marks_are_dropped)
{
	expect(PLAIN, "  La/B;::<init>(ILa/C;)V+0x1\n  LMain:.run\n  a/B.f(I)V\n  m`La/B\n  1\n",
	       "m`La/B > a/B.f(I)V > Main:.run > a/B;::<init> = 1\n");
}

TEST(dtrace_reports_what_is_missing)
{
	expect(PLAIN, "  a`f\n  1\n\n  a`g\n", "a`f = 1\nloss: in:4: the input is cut short*\n");
	expect(PLAIN, DTRACE_HEADER "  a`f\n",
	       "error: in:4: the input ends inside its first stack\n");
	expect(PLAIN, "  a`f\n  1\n\nKilled\n  a`g\n  1\n", "error: in:4: expected a frame*\n");
	expect(PLAIN, "dtrace: 9 aggregation drops on CPU 0\n  a`f\n  1\n",
	       "a`f = 1\nloss: in:1: samples were lost*\n");
	expect(PLAIN, "  a`f\n  1,000\n\n  a`g\n  1\n",
	       "error: in:2: expected a frame, or a whole*\n");
}

TEST(folded_spelling_is_undone)
{
	expect(PLACES | MODULES, "m`a+0x10;b_[i]+0x2;operator new 3\n",
	       "m`a+10{m} > b_[i]+2 > operator new = 3\n");
	expect(PLAIN, "# comment\n#a;Lb/c->d 1\n\na b 2\t3 \nz;y 0\n;a 1\n 4\n",
	       "#a > Lb/c->d = 1\na b 2 = 3\n[unknown] = 4\n[unknown] > a = 1\n");
	expect(PLAIN, "a ; b_[j] ;c 1\n", "a > b > c = 1\n");
	expect(PLAIN, "main 1\nmain 2", "main = 3\n");
	expect(PLAIN, "A title\nmain;f 1\n", "main > f = 1\nnote: in:1: skipped text*\n");
}

TEST(folded_frames_are_parted_only_by_semicolons)
{
	expect(PLAIN, "main;f\t3\n", "main > f = 3\n");
	expect(PLAIN, "main\tf\t3\n", "error: in:1: the frames seem to be separated by \"TAB\"*\n");
	expect(PLAIN, "main 1\nmain,f<a, b>(),operator new 3\n",
	       "error: in:2: the frames seem to be separated by \",\"*\n");
	expect(PLAIN, "A::operator<(A) -> f 3\n",
	       "error: in:1: the frames seem to be separated by \" -> \"*\n");
	expect(PLAIN, "f<a, b>(c, d) 1\noperator,(A, A) 2\noperator|<a, b> 3\ng<fn() -> a, b> 4\n",
	       "f<a, b>(c, d) = 1\noperator,(A, A) = 2\noperator|<a, b> = 3\n"
	       "g<fn() -> a, b> = 4\n");
	expect(PLAIN, "one, two; 3\n", "one, two = 3\n");
}

TEST(folded_counts_are_whole_and_never_wrap)
{
	expect(PLAIN, "a;b\na;c 1\n",
	       "error: in:1: expected frames, a space and a whole number*\n");
	expect(PLAIN, "a;b 1\na;c 1.5\n", "error: in:2: expected a whole number as the count*\n");
	expect(PLAIN, "a;b 2.000\n", "error: in:1: expected a whole number as the count*\n");
	expect(PLAIN, "a;b 2.0\na;c 10.00\n", "a > b = 2\na > c = 10\n");
	expect(PLAIN, "a;b 1\na;c -1\n", "error: in:2: expected frames*\n");
	expect(PLAIN, "a;b 18446744073709551615\n", "a > b = 18446744073709551615\n");
	expect(PLAIN, "a;b 18446744073709551616\n", "error: in:1: the count 1844*\n");
	expect(PLAIN, "a;b 18446744073709551615\nc 1\n", "error: in:2: *\n");
}

TEST(folded_decorations_are_no_part_of_a_name)
{
	static const char *const cases[][2] = {
		{ "a/B.f_[j]", "a/B.f" },
		{ "a/B.f:12_[0]", "a/B.f<:12>" },
		{ "a/B.f_[i]", "a/B.f_[i]" },
		{ "vfs_read.isra.0_[k]", "vfs_read.isra.0{[kernel.kallsyms]}" },
		{ "java.lang.String_[k]", "java.lang.String" },
		{ "<module> (my app/p.py:5)", "<module><my app/p.py:5>" },
		{ "f (<frozen site>:6)", "f<<frozen site>:6>" },
		{ "f (<string>)", "f<<string>:0>" },
		{ "read (libc.so.6)", "read{libc.so.6}" },
		{ "load() (shop.cc)", "load()<shop.cc:0>" },
		{ "A::f(int) const (vector)", "A::f(int) const<vector:0>" },
		{ "load()<00000000000011b9>", "load()" },
		{ "load[inline]", "load_[i]" },
		{ "parse+20", "parse" },
		{ "[Missed User Stack]", "<gap>" },
		/* These only look like decorations. */
		{ "f(int, void (*)(int))", "f(int, void (*)(int))" },
		{ "f (...)", "f (...)" },
		{ "f (anonymous)", "f (anonymous)" },
		{ "thread 7 (python3.11)", "thread 7 (python3.11)" },
		{ "A<10>", "A<10>" },
		{ "libstdc++6", "libstdc++6" },
	};
	for (size_t i = 0; i < CB_COUNT(cases); i++) {
		char input[100], expected[100];
		snprintf(input, sizeof(input), "main;%s; 1\n", cases[i][0]);
		snprintf(expected, sizeof(expected), "main > %s = 1\n", cases[i][1]);
		expect(MODULES | SOURCES, input, expected);
	}
}

TEST(what_is_no_folded_frame_is_no_function)
{
	expect(PLAIN, "a;b 10\n#interval: 100\n#cmd: x;y 3\n#n=1;m 2\na;-;k 6\n",
	       "a > b = 10\na > k = 6\n");
	expect(PLAIN, "Profiler 1.5\na;b 1\n", "a > b = 1\nnote: in:1: skipped text*\n");
	expect(PLAIN, "a;b 10 30\na 5 7\n", "error: in:1: each stack has two counts*\n");
	expect(PLAIN, "a;b 10; 30\n", "a > b 10 = 30\n");
	expect(PLAIN, "a;b 10 30\na;c 7\n", "a > b 10 = 30\na > c = 7\n");
	expect(PLAIN, "main+9;malloc+0 2\nmain+9;f+1 1\n",
	       "main > <gap> > malloc = 2\nmain > f = 1\n" LACKS_CALLER);
}

TEST(input_with_no_stacks_says_why)
{
	expect(PLAIN, "", "error: in: the input is empty: it has no stacks\n");
	expect(PLAIN, "\n \n", "error: in: the input is empty: it has no stacks\n");
	expect(PLAIN, "\nDear reader,\nhello\n",
	       "error: in:2: unrecognised format: \"Dear reader,\"*\n");
	expect(PLAIN, "a;b 1\ra;c 2\r", "error: in:1: the lines end in CR alone*\n");
	expect_as(CB_SOURCE_JAVA, PLAIN, "", "error: in: the input is empty*\n");
}

TEST(a_named_format_is_not_guessed)
{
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

TEST(the_same_stacks_read_the_same_in_every_format)
{
	static const struct spelling spellings[] = {
		{ "", "A.f%d;", " 1\n", true },
		{ "p 7 1.5: cycles: \n", "\t1183 A.f%d+0x1 (/bin/p)\n", "\n", false },
		{ "\n", "    A.f%d+0x1\n", "      1\n", false },
		{ "@[\n", "    A.f%d+1\n", "]: 1\n", false },
		{ "\n", "    A.f%d\n", "    -   p (7)\n      1\n", false },
		{ "{\"type\": \"map\", \"data\": {\"@\": {\"\\n", "A.f%d+1\\n", "\": 1}}}\n",
		  false },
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

TEST(depth_has_a_limit)
{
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
TEST(ever_new_addresses_are_one_stack)
{
	CB_SCOPED(cb_buf, input);
	for (unsigned i = 0; i < 30000; i++)
		cb_buf_printf(&input, "p %u 1.5: cycles:\n\t1 f\n\t7f00%08x g%1000s\n\t2 main\n\n",
			      i, i, "");
	expect_as(CB_SOURCE_AUTO, PLAIN, cb_buf_text(&input), "main > g > f = 30000\n");
}
