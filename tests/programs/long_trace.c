/* One thread with enough calls for several cores to share: long_trace [TURN].
 * A turn, `fork` or `jump`, comes between each two stretches of plain calls. With `heap`, the
 * stretches also allocate. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf landing;

static int watched(const char *text, int size)
{
	return *text + size;
}

static void descend(int depth, int size)
{
	if (depth)
		descend(depth - 1, size);
	else
		watched(&"a text of any length"[size], size);
}

static void stretch(int allocates)
{
	static void *kept;
	for (int i = 0; i < 20000; i++) {
		descend(i % 7, i % 20);
		if (allocates) {
			void *next = malloc((size_t)(i % 20) + 1);
			free(kept);
			kept = next;
		}
	}
}

static void in_child(void)
{
	if (!fork()) {
		watched("child", 1);
		exit(0);
	}
	wait(NULL);
}

static void jump(void)
{
	longjmp(landing, 1);
}

static void turn(const char *kind)
{
	if (!strcmp(kind, "fork"))
		in_child();
	else if (!strcmp(kind, "jump") && !setjmp(landing))
		jump();
	watched("turn", 1);
}

int main(int argc, char **argv)
{
	for (int i = 0; i < 4; i++) {
		stretch(argc > 1 && !strcmp(argv[1], "heap"));
		turn(argc > 1 ? argv[1] : "");
	}
	return 0;
}
