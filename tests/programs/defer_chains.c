/* Preloaded into a `perf record -g` that is too old for `--call-graph fp,defer`, this asks the
 * kernel for the same records. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The attr's word of one-bit flags, and defer_callchain and defer_output in it. */
#define FLAGS 5
#define DEFER (3ull << 38)

long syscall(long number, ...) /* NOLINT: unistd.h has reserved names */
{
	va_list list;
	va_start(list, number);
	struct perf_event_attr *attr = va_arg(list, void *);
	long rest[5];
	for (int i = 0; i < 5; i++)
		rest[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open && attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		((__u64 *)attr)[FLAGS] |= DEFER;
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	return real(number, attr, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
