// Each function allocates in one known way. The comments give what a hint should say of it.
#include <cstdlib>
#include <cstring>
#include <string>
#include <unistd.h>
#include <vector>

#define APART static __attribute__((noinline))

static void *volatile sink;
static const char *volatile text = "text";

// Each vector grows 5 times. A string is allocated between the new block and the old one's free.
APART void fill(const std::string &name)
{
	std::vector<std::string> names;
	for (int i = 0; i < 32; i++)
		names.push_back(name); // NOLINT(performance-inefficient-vector-operation)
}

APART void reserved()
{
	std::vector<int> numbers;
	numbers.reserve(32);
	for (int i = 0; i < 32; i++)
		numbers.push_back(i);
	sink = numbers.data();
	free(sink = strdup(text));
}

// 900 of its 901 calls enlarge a block.
APART void append()
{
	void *buffer = nullptr;
	for (int size = 1; size <= 901; size++)
		sink = buffer = realloc(buffer, size);
	free(buffer);
}

APART void double_up()
{
	void *first = sink = malloc(16);
	free(sink = realloc(first, 32));
}

APART void scratch()
{
	free(sink = malloc(64));
}

// No hint: its temporary blocks differ in size, and its queue shrinks as often as it grows.
APART void mixed()
{
	void *queue[8] = {};
	for (int i = 0; i < 1000; i++) {
		free(sink = malloc(1 + i));
		void *old = queue[i % 8];
		sink = queue[i % 8] = malloc(i / 8 % 2 ? 64 : 32);
		free(old);
	}
	for (void *block : queue)
		free(block);
}

// It pauses, so that an account is taken while most of the block is untouched.
APART void oversized(bool fills_later)
{
	sink = malloc(64 << 20);
	memset(sink, 1, 4 << 20);
	usleep(100000);
	if (fills_later)
		memset(sink, 1, 64 << 20);
	if (fills_later)
		free(sink);
}

int main(int argc, char **argv)
{
	if (argc > 2)
		oversized(!strcmp(argv[2], "filled"));
	for (int i = 0; argc > 1 && i < 200; i++)
		double_up();
	const std::string name(20, 'x');
	for (int i = 0; i < 100; i++)
		fill(name);
	for (int i = 0; i < 300; i++)
		reserved();
	append();
	for (int i = 0; i < 700; i++)
		scratch();
	mixed();
}
