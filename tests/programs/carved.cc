// A class cuts its objects out of arenas from malloc, so the first has its arena's address. Each
// function has 10 arenas of ARENA bytes, and 3 objects of NODE bytes in each.
#include <cstdlib>

#ifndef ARENA
#define ARENA 4096
#define NODE 16
#endif

static char *next;
static void *volatile last;

struct Node {
	char bytes[NODE];
	static void *operator new(size_t size)
	{
		return (next += size) - size;
	}
	static void operator delete(void *block)
	{
		last = block;
	}
};

static void fill()
{
	for (int i = 0; i < 3; i++)
		delete new Node;
}

static void by_freed()
{
	for (int i = 0; i < 10; i++) {
		void *arena = next = static_cast<char *>(malloc(ARENA));
		fill();
		free(arena);
	}
}

// Here the objects come after a header, and so only share the arena's cell if they are large.
static void by_headed()
{
	for (int i = 0; i < 10; i++) {
		last = next = static_cast<char *>(malloc(ARENA));
		next += 16;
		fill();
	}
}

static void by_leaked()
{
	for (int i = 0; i < 10; i++) {
		last = next = static_cast<char *>(malloc(ARENA));
		fill();
	}
}

// The arena is freed, and its object never is.
static void by_dropped()
{
	void *arena = next = static_cast<char *>(malloc(ARENA));
	last = new Node;
	free(arena);
}

int main()
{
	by_freed();
	by_headed();
	by_leaked();
	by_dropped();
	return 0;
}
