/* Functions whose first bytes are hard to replace. Each is called ten times, and the program prints
 * the sum of their results. */
#include <stdio.h>

#include "callers.h"

#define FUNCTION(name, code)                                                                       \
	".globl " #name "\n.type " #name ", @function\n" #name ": .cfi_startproc\n" code           \
	"\n.cfi_endproc\n.size " #name ", . - " #name "\n"
#define ALIGN ".p2align 4\n"
/* Far more than a short jump can cross. */
#define WALL ".rept 200\ninc %ecx\n.endr\nret\n"

long global = 7;

/* clang-format off */
#ifdef __aarch64__
__asm__(".text\n"
	ALIGN FUNCTION(one_byte, "ret")
	FUNCTION(landing, "hint 34\nadr x1, 1f\nldr x1, [x1]\nadd x0, x0, x1\nret\n1: .quad 9")
	FUNCTION(reads_global, "adrp x0, global\nldr x0, [x0, :lo12:global]\nret")
	FUNCTION(branches_first, "tbz x0, 0, 1f\nmov x0, 3\nret\n1: mov x0, 4\nret")
	FUNCTION(loops_to_start, "1: add x0, x0, 1\ntst x0, 3\nb.ne 1b\nret")
	FUNCTION(loops_inside, "sub sp, sp, 16\n1: add x0, x0, 7\ncmp x0, 99\nb.lo 1b\nadd sp, sp, 16\nret")
	FUNCTION(loops_far, "1: ldr w2, 2f\nadd x0, x0, x2\n.rept 99\nnop\n.endr\ntbnz x0, 5, 3f\nb 1b\n3: ret\n2: .word 5")
	FUNCTION(calls_first, "stp x30, xzr, [sp, -16]!\n.cfi_def_cfa_offset 16\n.cfi_offset 30, -16\nbl allocates\nldr x30, [sp], 16\nret")
	FUNCTION(calls_pointer, "stp x30, xzr, [sp, -16]!\n.cfi_def_cfa_offset 16\n.cfi_offset 30, -16\nblr x1\nldr x30, [sp], 16\nret")
	FUNCTION(jumps_in, "add x0, x0, 100\nb .Lshared")
	FUNCTION(is_jumped_into, "hint 34\n.Lshared: add x0, x0, 1000\nret")
	FUNCTION(packed, "b after_packed")
	FUNCTION(after_packed, "add x0, x0, 1001\nret")
	FUNCTION(hopeless, "ldr d0, 1f\nret\n1: .quad 0"));
#else
__asm__(".text\n"
	ALIGN FUNCTION(one_byte, "ret")
	ALIGN FUNCTION(landing, "endbr64\nlea 1(%rdi), %rax\nret")
	ALIGN FUNCTION(reads_global, "cmpq $7, global(%rip)\nsete %al\nmovzbl %al, %eax\nret")
	ALIGN FUNCTION(branches_first, "test %edi, %edi\njz 1f\nmov $3, %eax\nret\n1: mov $4, %eax\nret")
	ALIGN FUNCTION(loops_to_start, "1: inc %edi\nmov %edi, %eax\ntest $3, %dil\njnz 1b\nret")
	ALIGN FUNCTION(loops_inside, "xor %eax, %eax\n1: add %edi, %eax\ninc %eax\ncmp $99, %eax\njb 1b\nret")
	ALIGN FUNCTION(loops_far, "xor %eax, %eax\n1: inc %eax\n.rept 99\ninc %ecx\n.endr\ncmp $5, %eax\njb 1b\nret")
	ALIGN FUNCTION(calls_first, "push %rbx\n.cfi_def_cfa_offset 16\ncall allocates\npop %rbx\n.cfi_def_cfa_offset 8\nret")
	ALIGN FUNCTION(calls_pointer, "push %rbx\n.cfi_def_cfa_offset 16\ncall *%rsi\npop %rbx\n.cfi_def_cfa_offset 8\nret")
	ALIGN FUNCTION(jumps_in, "lea 100(%rdi), %rax\njmp .Lshared")
	ALIGN FUNCTION(is_jumped_into, "mov %edi, %eax\n.Lshared: add $1000, %rax\nret")
	ALIGN FUNCTION(before_packed, WALL)
	FUNCTION(packed, "mov %edi, %eax\nret")
	FUNCTION(after_packed, "lea 1(%rdi), %rax\nadd $1000, %rax\n" WALL)
	FUNCTION(hopeless, "ret")
	FUNCTION(after_hopeless, WALL));
#endif
/* clang-format on */

typedef long function(long, long (*)(void));
function one_byte, landing, reads_global, branches_first, loops_to_start, loops_inside, loops_far,
	calls_first, calls_pointer, jumps_in, is_jumped_into, packed, after_packed, hopeless;

static void *volatile kept;

KEPT long allocates(void)
{
	kept = malloc(1);
	return 5;
}

static long plain(void)
{
	return 11;
}

static __attribute__((used)) long (*choose(void))(void)
{
	return plain;
}

long chosen(void) __attribute__((ifunc("choose")));

KEPT long eighth(long a, long b, long c, long d, long e, long f, long g, long size)
{
	return a + b + c + d + e + f + g + size;
}

int main(int count, char **words)
{
	(void)words;
	long sum = 0, (*volatile many)(long, long, long, long, long, long, long, long) = eighth;
	for (long i = 0; i < 10; i++) {
		one_byte(i, NULL);
		hopeless(i, NULL);
		sum += landing(i, NULL) + reads_global(i, NULL) + branches_first(i, NULL) +
		       loops_to_start(i, NULL) + loops_inside(i, NULL) + loops_far(i, NULL) +
		       calls_first(i, NULL) + calls_pointer(i, allocates) + jumps_in(i, NULL) +
		       is_jumped_into(i, NULL) + packed(i, NULL) + after_packed(i, NULL) +
		       chosen() + many(count, 2, 3, 4, 5, 6, 7, 100);
	}
	char line[32];
	snprintf(line, sizeof(line), "%ld", sum);
	say(line);
	return 0;
}
