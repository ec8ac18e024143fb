/* The readers of Java's stack traces and thread dumps. */
#include "tests/unit/text_input.h"

#define DUMP "2020-01-01 10:00:00\nFull thread dump OpenJDK 64-Bit Server VM (17 mixed mode):\n\n"
#define THREAD                                                                                     \
	"\"a \"b\"\" #1 prio=5 tid=0x7f00 nid=0x10 runnable  [0x7f00]\n"                           \
	"   java.lang.Thread.State: RUNNABLE\n"                                                    \
	"\tat A.f(A.java:2)\n\t- locked <0x01> (a java.lang.Object)\n\tat A.main(A.java:9)\n"

TEST(java_samples_end_at_a_blank_line)
{
	expect(MODULES,
	       "p.A.<init>(Native Method)\np.A$$Lambda$1/0x08.run(Unknown Source)\n\n\n"
	       "  at app//p.A.f(A.java:1)\n  at java.base/java.lang.Thread.run(Thread.java:8)\n\n"
	       "p.A.f(A.java:2)\njava.lang.Thread.run(java.base@17.0.1/Thread.java:8)",
	       "p.A$$Lambda$1/0x08.run > p.A.<init> = 1\n"
	       "java.lang.Thread.run{java.base} > p.A.f = 1\njava.lang.Thread.run{java.base} > "
	       "p.A.f = 1\n");
	expect(PLAIN, "Samples\nA.f(A.java:1)\n", "A.f = 1\nnote: in:1: skipped text*\n");
	expect(PLAIN, "A.f(A.java:1)\n\nA.g(A.java\nA.f(A.java:1)\n",
	       "error: in:3: expected a frame*\n");
	expect(PLAIN, "A.f(A.java:1)\nA.g(A.j", "<gap> > A.f = 1\nloss: in:2: the input is cut*\n");
}

TEST(thread_dumps_add_up)
{
	expect(TASKS, DUMP THREAD THREAD "\nJNI global refs: 7\n\n" DUMP THREAD,
	       "<a \"b\" 0/16> > A.main > A.f = 3\n");
	expect(PLAIN, THREAD "\n\"VM Thread\" nid=0x11 runnable\n",
	       "A.main > A.f = 1\nnote: in: threads with no Java frames are not counted (1 in "
	       "all)\n");
	expect(PLAIN, DUMP THREAD "junk\n", "error: in:9: expected a frame*\n");
}

#define TRACE "java.lang.IllegalStateException: bad\n\tat L.fail(L.java:1)\n\tat L.main(L.java:2)\n"
#define CAUSE "Caused by: java.io.IOError\n\tat L.read(L.java:3)\n\t... 2 more\n"

TEST(exceptions_are_the_samples_unless_a_dump_follows)
{
	expect(PLAIN, TRACE TRACE, "L.main > L.fail = 2\n");
	expect(PLAIN, TRACE CAUSE "INFO started\n" TRACE,
	       "L.main > L.fail = 2\nnote: in:4: skipped text*\n");
	expect(PLAIN, TRACE TRACE DUMP THREAD, "A.main > A.f = 1\n");
}

TEST(a_thread_at_the_usual_limit_was_cut)
{
	CB_SCOPED(cb_buf, input);
	cb_buf_puts(&input, DUMP THREAD);
	for (int depth = 2; depth < 1024; depth++)
		cb_buf_puts(&input, "\tat A.f(A.java:2)\n");
	expect(PLAIN, cb_buf_text(&input), "<gap> > A.f > *\nloss: in: the JVM cut*\n");
}

TEST(a_deadlock_report_adds_no_stack)
{
	expect(PLAIN,
	       DUMP THREAD "\nJNI global refs: 7\n\nFound one Java-level deadlock:\n====\n"
			   "\"a\":\n\tat A.f(A.java:2)\n\nFound 1 deadlock.\n\n" DUMP THREAD,
	       "A.main > A.f = 2\n");
}

TEST(frames_keep_their_files_and_lines)
{
	expect(SOURCES, "A.f(Native Method)\nA.g(A.kt)\nB.h(java.base@17/B.java:8)\n",
	       "B.h<B.java:8> > A.g<A.kt:0> > A.f = 1\n");
}

TEST(a_virtual_thread_runs_on_top_of_its_carrier)
{
	expect(TASKS,
	       "\"w\" #25 [41] daemon prio=5 tid=0x7f00  [0x7f01]\n   Carrying virtual thread #24\n"
	       "\tat C.run(C.java:1)\n\tat C.work(C.java:2)\n\tat C.main(C.java:3)\n"
	       "   Mounted virtual thread #24\n\tat V.leaf(V.java:1)\n\tat "
	       "V.enter(V.java:2)\n\n" THREAD,
	       "<w 0/41> > C.main > C.work > C.run > V.enter > V.leaf = 1\n"
	       "<a \"b\" 0/16> > A.main > A.f = 1\n");
}

TEST(thread_info_may_cut_a_stack)
{
	expect(TASKS,
	       "\"a\" daemon prio=5 Id=20 BLOCKED on O@1a owned by \"main\" Id=1\n"
	       "\tat app//A.f(A.java:2)\n\t-  blocked on O@1a\n\t...\n\n"
	       "\tNumber of locked synchronizers = 1\n\t- W@4d\n\n\"main\" Id=1 RUNNABLE\n\tat "
	       "A.g(A.java:3)\n",
	       "<a 0/20> > <gap> > A.f = 1\n<main 0/1> > A.g = 1\n"
	       "loss: in: the JVM cut some stacks short (1 in all)*\n");
}

TEST(a_forced_dump_has_frames_of_its_own)
{
	expect(TASKS | SOURCES,
	       "Attaching to process ID 7, please wait...\nDebugger attached successfully.\n"
	       "Server compiler detected.\nJVM version is 25.1\nDeadlock Detection:\n\n"
	       "No deadlocks found.\n\nThread 9: (state = BLOCKED)\n"
	       " - O.wait(long) @bci=0 (Compiled frame; information may be imprecise)\n"
	       "\t- locked <0x01> (a O)\n - A.f(int, int) @bci=2, line=5 (Interpreted frame)\n",
	       "< 0/9> > A.f<:5> > O.wait = 1\n");
}

TEST(dump_to_file_names_its_threads)
{
#define PREAMBLE "68\n2020-01-01T10:00:00.1Z\n21.0.2+13-LTS\n\n"
	expect(TASKS,
	       PREAMBLE "#1 \"main\"\n      java.base/A.f(A.java:2)\n\n" PREAMBLE
			"#24 \"v\" virtual WAITING 2020-01-01T10:00:00.1Z\n    at A.g(A.java:3)\n"
			"    - parking to wait for <O@1e>\n",
	       "<main 0/1> > A.f = 1\n<v 0/24> > A.g = 1\n");
	expect(TASKS,
	       "{\n \"threadDump\": {\"threadContainers\": [{\"owner\": null, \"threads\": [\n"
	       "{\"tid\": \"3\", \"name\": \"idle\", \"stack\": []},\n"
	       "{\"tid\": \"24\", \"name\": \"v\", \"parkBlocker\": {\"object\": \"O@1e\"},\n"
	       " \"stack\": [\"java.base\\/A.f(A.java:2)\", \"A.g(A.java:3)\"]}]}]}}\n",
	       "<v 0/24> > A.g > A.f = 1\nnote: in: threads with no Java frames are not counted (1 "
	       "in all)\n");
}
