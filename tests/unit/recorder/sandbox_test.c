#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/unit/recorder/random.h"
#include "tests/unit/test.h"

#include "recorder/sandbox.h"

#define BODY 24
#define SLOTS 2

/* The children count here, since a filter may kill them. */
struct verdicts {
	unsigned allowed, refused, wrong;
	bool expects_refusal;
};

static uint32_t random_word(uint64_t *seed)
{
	return (uint32_t)random_below(seed, random_below(seed, 2) ? 40 : UINT64_C(1) << 32);
}

/* Any instruction that seccomp takes but a return. A jump skips at most `left` others. */
static struct sock_filter random_step(uint64_t *seed, unsigned left)
{
	static const uint16_t operations[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_OR,
					       BPF_AND, BPF_XOR, BPF_LSH, BPF_RSH };
	static const uint16_t tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	uint16_t operation = operations[random_below(seed, CB_COUNT(operations))];
	uint16_t test = tests[random_below(seed, CB_COUNT(tests))];
	uint16_t source = random_below(seed, 2) ? BPF_X : BPF_K, load = source ? BPF_LDX : BPF_LD;
	uint32_t k = random_word(seed), word = k % 14;
	uint8_t yes = random_below(seed, MIN(left, 3) + 1), no = random_below(seed, !!left + 1);
	bool shifts = operation == BPF_LSH || operation == BPF_RSH;
	/* The instruction pointer, in words 2 and 3, is known only roughly. */
	struct sock_filter read =
		BPF_STMT(BPF_LD | BPF_ABS, sizeof(word) * (word < 2 ? word : word + 2));
	struct sock_filter calculate =
		BPF_STMT(BPF_ALU | operation | source, shifts ? k % 32 : MAX(k, 1));
	struct sock_filter branch = BPF_JUMP(BPF_JMP | test | source, k, yes, no);
	struct sock_filter move = BPF_STMT(BPF_MISC | (source ? BPF_TAX : BPF_TXA), 0);
	const struct sock_filter steps[] = {
		read,
		read,
		read,
		calculate,
		calculate,
		calculate,
		calculate,
		branch,
		branch,
		move,
		BPF_STMT(BPF_ALU | BPF_NEG, 0),
		BPF_STMT(BPF_JMP | BPF_JA, yes),
		BPF_STMT(load | (k % 2 ? BPF_IMM : BPF_LEN), k),
		BPF_STMT(load | BPF_MEM, k % SLOTS),
		BPF_STMT(source ? BPF_STX : BPF_ST, k % SLOTS),
	};
	return steps[random_below(seed, CB_COUNT(steps))];
}

/* It judges getppid alone, by a hash of what the body leaves in A. */
static void install_filter(uint64_t *seed)
{
	enum { HEAD = 5 };
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_STMT(BPF_ST, 0),
		BPF_STMT(BPF_ST, 1),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 0, BODY + 4),
		[HEAD + BODY] = BPF_STMT(BPF_ALU | BPF_MUL, 0x9e3779b1),
		BPF_JUMP(BPF_JMP | BPF_JSET, 1u << 31, 0, 2),
		BPF_STMT(BPF_LD | BPF_IMM, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_A, 0),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	for (unsigned i = 0; i < BODY; i++)
		steps[HEAD + i] = random_step(seed, BODY - 1 - i);
	const struct sock_fprog filter = { CB_COUNT(steps), steps };
	if (!cb_sandbox_add(&filter) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		_exit(1);
}

static void compare_with_kernel(uint64_t seed, struct verdicts *verdicts)
{
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	for (int i = 0; i < 64; i++) {
		if (i % 32 == 0)
			install_filter(&seed);
		long words[6];
		for (size_t at = 0; at < CB_COUNT(words); at++) {
			uint64_t high = random_word(&seed);
			words[at] = (long)(high << 32 | random_word(&seed));
		}
		verdicts->expects_refusal = !cb_sandbox_allows(SYS_getppid, words);
		bool refused = syscall(SYS_getppid, words[0], words[1], words[2], words[3],
				       words[4], words[5]) < 0;
		verdicts->wrong += refused != verdicts->expects_refusal;
		++*(refused ? &verdicts->refused : &verdicts->allowed);
	}
	_exit(0);
}

TEST(random_filters_get_the_verdict_of_the_kernel)
{
	struct verdicts *verdicts = mmap(NULL, sizeof(*verdicts), PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	for (uint64_t seed = 0; seed < 150; seed++) {
		/* After fork(), TSan starts a thread, which would outlive one that a filter kills.
		 */
		pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
		if (!child)
			compare_with_kernel(seed, verdicts);
		int status;
		assert_int_equal(waitpid(child, &status, 0), child);
		/* A filter that divides by zero kills. */
		if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS)
			verdicts->wrong += !verdicts->expects_refusal;
		else
			assert_int_equal(status, 0);
	}
	assert_int_equal(verdicts->wrong, 0);
	assert_true(verdicts->allowed > 1000 && verdicts->refused > 1000);
}
