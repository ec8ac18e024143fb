// Makes the objects of the default watch list, and allocates, a known number of times.
#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

static void *volatile sink;

struct Str {
	explicit Str(const char *text) : text(text)
	{
	}
	Str slice(int from) const
	{
		return Str(text + from);
	}
	const char *text;
};

template <class T> struct List {
	List() : count(0)
	{
	}
	int count;
};

struct Arena {
	void *alloc(int bytes)
	{
		return space + bytes;
	}
	char space[256];
};

struct Parser {
	void ParseWord()
	{
		for (int i = 0; i < 5; i++) {
			List<Str *> parts;
			sink = &parts;
		}
		sink = nullptr;
		Str("word").slice(1);
	}
};

struct Lexer {
	void Read()
	{
		for (int i = 0; i < 2; i++)
			List<int>();
	}
};

// Three calls to operator new, each from deep inside std::vector.
static void fill_vector()
{
	std::vector<int> numbers;
	for (int i = 0; i < 4; i++)
		numbers.push_back(i); // NOLINT: the growth is the point
}

static void only_placement()
{
	alignas(long) char space[sizeof(long)];
	for (int i = 0; i < 7; i++)
		new (space) long(i);
}

static void use_c_allocators()
{
	sink = std::malloc(100);
	sink = std::realloc(sink, 200);
	std::free(sink);
	sink = std::calloc(6, 50);
	std::free(sink);
}

static void use_arena()
{
	static Arena arena;
	sink = arena.alloc(24);
	sink = arena.alloc(40);
}

struct Guard {
	~Guard()
	{
		List<int>();
	}
};

static void thrower()
{
	Guard guard;
	throw 1;
}

static void catcher()
{
	try {
		thrower();
	} catch (int) {
		delete[] new char[16];
	}
}

// Arguments of the kinds that uftrace stores with a length, or with none.
static double describe(const char *name, const std::string &text, char letter, double weight)
{
	return static_cast<double>(std::strlen(name) + text.size() + letter) * weight;
}

int main()
{
	Parser().ParseWord();
	Lexer().Read();
	catcher();
	describe("a name of some length", std::string(), 'x', 0.5);
	fill_vector();
	only_placement();
	use_c_allocators();
	use_arena();
	return 0;
}
