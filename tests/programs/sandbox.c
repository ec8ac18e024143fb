/* Puts itself under a seccomp allow-list that kills for any other system call, and allocates.
 * sandbox LIST [PROGRAM...]: LIST is one of those in main(), or any other word for none. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define RETURN(action) (struct sock_filter) BPF_STMT(BPF_RET | BPF_K, action)

static void *volatile sink;

static void install(const int *numbers, size_t count, unsigned listed, unsigned others)
{
	struct sock_filter steps[64] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	};
	unsigned short length = 1;
	for (size_t i = 0; i < count; i++) {
		steps[length++] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, numbers[i], 0, 1);
		steps[length++] = RETURN(listed);
	}
	steps[length++] = RETURN(others);
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){ length, steps }))
		abort();
}

/* Each depth is another calling context, so the recorder soon needs more memory. */
static APART void descend(int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		descend(depth - 1);
	free(sink = malloc(8));
}

static APART void *in_thread(void *unused)
{
	sink = malloc(10);
	return unused;
}

int main(int count, char **words)
{
	static const int least[] = { SYS_write, SYS_exit_group, SYS_exit };
	static const int memory[] = {
		SYS_write,    SYS_exit_group,	   SYS_exit,	       SYS_brk,
		SYS_mmap,     SYS_munmap,	   SYS_mremap,	       SYS_madvise,
		SYS_mprotect, SYS_futex,	   SYS_clone,	       SYS_clone3,
		SYS_rseq,     SYS_set_robust_list, SYS_rt_sigprocmask, SYS_rt_sigaction,
	};
	static const int curious[] = { SYS_gettid, SYS_getpid, SYS_tgkill, SYS_get_robust_list };
	if (count < 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return 2;
	free(sink = malloc(1));
	/* The kernel refuses an empty filter, and one that does not return. */
	syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL);
	syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
		&(struct sock_fprog){ 2,
				      (struct sock_filter[]){ RETURN(SECCOMP_RET_KILL), { 0 } } });
	if (!strcmp(words[1], "strict"))
		prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
	else if (!strcmp(words[1], "nothing"))
		install(least, COUNT(least), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
	else if (!strcmp(words[1], "memory"))
		install(memory, COUNT(memory), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
	else if (!strcmp(words[1], "no_mremap"))
		install(&(int){ SYS_mremap }, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
	else if (!strcmp(words[1], "no_ids"))
		install(curious, COUNT(curious), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
	if (count > 2)
		return execv(words[2], words + 2);
	descend(2000);
	pthread_t thread;
	if (!strcmp(words[1], "memory") && !pthread_create(&thread, NULL, in_thread, NULL))
		pthread_join(thread, NULL);
	return (int)syscall(SYS_exit, write(1, "survived\n", 9) != 9);
}
