/* Calls through code that it makes and lists in perf-PID.map, as Python's -X perf does. Build it
 * without frame pointers. It writes the map last, as Java does, and with an argument back-dates it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utime.h>

typedef void trampoline(void (*)(void));

/* Each calls its argument: sub, call, add, ret; and push, mov, call, pop, ret. */
static const char frameless[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3";
static const char framed[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";

static char *code;
static void *volatile kept;

static void builtin(void)
{
	kept = malloc(1);
}

static void evaluate(void)
{
	((trampoline *)(code + 32))(builtin);
	kept = NULL;
}

int main(int argc, char **argv)
{
	(void)argv;
	code = mmap(NULL, 64, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	memcpy(code, frameless, sizeof(frameless));
	memcpy(code + 32, framed, sizeof(framed));
	for (int i = 0; i < 3; i++)
		((trampoline *)code)(evaluate);
	usleep(50000);

	char path[32];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fprintf(map, "%p 20 py::outer\n%p 20 py::inner\n", code, code + 32);
	fclose(map);
	puts(path);
	return argc > 1 && utime(path, &(struct utimbuf){ 0 });
}
