#include "recorder/sandbox.h"

#include <link.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>

#include "recorder/machine.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for our own ELF header */
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

/* What stands in for a filter that cannot be copied: "return SECCOMP_RET_KILL". */
static const char forbid_all[] = "0006000000000000,";

/* A text is never freed, and a fork's child inherits it as it does the filters. */
static _Atomic(const char *) filters = "";

static CB_APART long make_if_allowed(long number, long a, long b, long c, long d, long e, long f)
{
	return cb_sandbox_allows(number, (const long[]){ a, b, c, d, e, f })
		       ? cb_raw_syscall(number, a, b, c, d, e, f)
		       : -CB_FORBIDDEN;
}

CB_APART long cb_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	return *filters ? make_if_allowed(number, a, b, c, d, e, f)
			: cb_raw_syscall(number, a, b, c, d, e, f);
}

static char *encode(char *to, struct sock_filter step)
{
	return cb_put_hex(to, (uint64_t)step.code << 48 | (uint64_t)step.jt << 40 |
				      (uint64_t)step.jf << 32 | step.k);
}

static struct sock_filter decode(const char *text)
{
	uint64_t bits = cb_get_hex(text);
	return (struct sock_filter){ (uint16_t)(bits >> 48), (uint8_t)(bits >> 40),
				     (uint8_t)(bits >> 32), (uint32_t)bits };
}

static uint32_t calculate(unsigned operation, uint32_t a, uint32_t b)
{
	switch (operation) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_DIV:
		return a / b;
	case BPF_OR:
		return a | b;
	case BPF_AND:
		return a & b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return a << b % 32;
	case BPF_RSH:
		return a >> b % 32;
	default:
		return -a;
	}
}

static uint32_t jump_length(struct sock_filter step, uint32_t a, uint32_t b)
{
	switch (BPF_OP(step.code)) {
	case BPF_JEQ:
		return a == b ? step.jt : step.jf;
	case BPF_JGT:
		return a > b ? step.jt : step.jf;
	case BPF_JGE:
		return a >= b ? step.jt : step.jf;
	case BPF_JSET:
		return a & b ? step.jt : step.jf;
	default:
		return step.k;
	}
}

union filter_input {
	struct seccomp_data data;
	uint32_t words[sizeof(struct seccomp_data) / sizeof(uint32_t)];
};

/* Interprets classic BPF. The kernel may not have checked it yet, so every index is bounded. */
static uint32_t run_filter(const char *text, size_t count, const union filter_input *input)
{
	uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = { 0 };
	for (size_t at = 0; at < count; at++) {
		struct sock_filter step = decode(text + at * CB_HEX_DIGITS);
		uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k, loaded = step.k;
		uint32_t *slot = &memory[step.k % BPF_MEMWORDS];
		if (BPF_MODE(step.code) == BPF_ABS)
			loaded = input->words[step.k % sizeof(*input) / sizeof(uint32_t)];
		else if (BPF_MODE(step.code) == BPF_MEM)
			loaded = *slot;
		else if (BPF_MODE(step.code) == BPF_LEN)
			loaded = sizeof(*input);
		switch (BPF_CLASS(step.code)) {
		case BPF_LD:
			a = loaded;
			break;
		case BPF_LDX:
			x = loaded;
			break;
		case BPF_ST:
			*slot = a;
			break;
		case BPF_STX:
			*slot = x;
			break;
		case BPF_ALU:
			if (BPF_OP(step.code) == BPF_DIV && !operand)
				return SECCOMP_RET_KILL;
			a = calculate(BPF_OP(step.code), a, operand);
			break;
		case BPF_JMP:
			at += jump_length(step, a, operand);
			break;
		case BPF_RET:
			return BPF_RVAL(step.code) == BPF_A ? a : step.k;
		default:
			a = x = BPF_MISCOP(step.code) == BPF_TAX ? a : x;
		}
	}
	return SECCOMP_RET_ALLOW;
}

bool cb_sandbox_allows(long number, const long arguments[6])
{
	union filter_input input = { { (int)number,
				       __ehdr_start.e_machine | __AUDIT_ARCH_64BIT |
					       __AUDIT_ARCH_LE,
				       (uintptr_t)cb_syscall,
				       { 0 } } };
	memcpy(input.data.args, arguments, 6 * sizeof(*arguments));
	for (const char *text = filters; *text;) {
		size_t length = 0;
		while (text[length] != ',')
			length += CB_HEX_DIGITS;
		uint32_t action =
			run_filter(text, length / CB_HEX_DIGITS, &input) & SECCOMP_RET_ACTION_FULL;
		if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
			return false;
		text += length + 1;
	}
	return true;
}

const char *cb_sandbox_filters(void)
{
	return filters;
}

/* A copy of a text, with room for `more` bytes. */
static char *extend(const char *text, size_t more)
{
	size_t size = cb_length(text) + more + 1;
	char *copy = cb_mapped(CB_SYSCALL(mmap, NULL, size, PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	return copy ? memcpy(copy, text, size - more) : NULL;
}

/* The loader has just mapped such memory under the same filters. */
void cb_sandbox_inherit(const char *text)
{
	const char *copy = *text ? extend(text, 0) : "";
	filters = copy ? copy : forbid_all;
}

char *cb_sandbox_add(const struct sock_fprog *filter)
{
	const struct sock_fprog strict = { 1, &(struct sock_filter){ .code = BPF_RET } };
	filter = filter ? filter : &strict;
	for (const char *old = filters;;) {
		char *text = extend(old, (size_t)filter->len * CB_HEX_DIGITS + 1);
		if (!text) {
			filters = forbid_all;
			return NULL;
		}
		char *copy = text + cb_length(old), *end = copy;
		for (unsigned i = 0; i < filter->len; i++)
			end = encode(end, filter->filter[i]);
		*end = ',';
		if (atomic_compare_exchange_strong(&filters, &old, text))
			return copy;
	}
}

void cb_sandbox_withdraw(char *copy)
{
	if (copy && *copy != ',')
		encode(copy, (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW));
}
