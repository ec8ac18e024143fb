/* For flow.c: built twice, as two libraries that differ in one name and one count. */
#ifndef NAME
#define NAME in_library
#define TIMES 1
#endif

void library_entry(void (*watched)(void));

static void NAME(void (*watched)(void))
{
	for (int i = 0; i < TIMES; i++)
		watched();
}

void library_entry(void (*watched)(void))
{
	NAME(watched);
}
