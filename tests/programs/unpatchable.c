/* `counted` starts with an instruction that uftrace cannot move. */
int counted(void);

#ifndef CALLEE
#define CALLEE "malloc@plt"
#endif

__asm__(".globl counted; .type counted, @function; counted:"
	"incq count(%rip); push %rax; mov $8, %edi; call " CALLEE "; pop %rax; ret;"
	".size counted, . - counted; .lcomm count, 8");

int main(void)
{
	counted();
	return 0;
}
