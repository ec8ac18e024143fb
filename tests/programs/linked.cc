// Reaches the allocators in each way that a linker has a say in. The tests know its line numbers.
#include <cstdlib>
#include <cstring>

#define KEEP static __attribute__((noinline, used))

static void *volatile kept;
static void *(*volatile pointer)(size_t);

KEEP void by_name()
{
	kept = malloc(1);
}

KEEP void by_libc(const char *text)
{
	kept = strdup(text);
}

KEEP void by_new()
{
	kept = new int;
}

KEEP void by_array()
{
	kept = new int[3];
}

KEEP void *wrapper(size_t size)
{
	return malloc(size + 1);
}

KEEP void by_pointer()
{
	kept = pointer(6);
}

int main(int argc, char **argv)
{
	pointer = malloc;
	for (int i = argc; i <= 6; i++) {
		if (i <= 1)
			by_name();
		if (i <= 2)
			by_libc(argv[0]);
		if (i <= 3)
			by_new();
		if (i <= 4)
			by_array();
		if (i <= 5)
			kept = wrapper(i);
		by_pointer();
	}
	return 0;
}
