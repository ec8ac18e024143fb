// Processors that must not allocate. The first argument names the one that does, or "idle" for a
// run in which none is called. Each allocation's line ends in a comment that the tests look for.
#include <cstdlib>
#include <cstring>
#include <vector>

#define APART __attribute__((noinline))

static const char *mode = "";
void *volatile block;
static bool (*volatile is)(const char *) = [](const char *name) { return !strcmp(mode, name); };

static APART void grow()
{
	block = malloc(8); // grow
	free(block);
}

static void (*volatile callback)() = grow;

struct Processor {
	virtual void process(bool dirty) = 0;
};

struct Synth : Processor {
	std::vector<int> notes;

	APART void process(bool dirty) override
	{
		for (int i = 0; i < 3 * dirty; i++)
			notes.push_back(i); // Synth
		block = nullptr;
	}
};

// It is reached through a pointer and leaves by a tail call, so it is on no stack.
struct Jumper : Processor {
	APART void process(bool dirty) override
	{
		if (dirty)
			grow();
	}
};

struct Forwarder : Processor {
	APART void process(bool dirty) override
	{
		if (dirty)
			callback();
	}
};

// Its switch jumps indirectly, but is no tail call.
struct Switcher : Processor {
	volatile int state = 0, a, b, c;

	APART void process(bool) override
	{
		switch (state) {
		case 0:
			a = 1;
			break;
		case 1:
			b = a;
			break;
		case 2:
			c = b;
			break;
		case 3:
			a = c;
			break;
		case 4:
			b = 7;
			break;
		case 5:
			c = 9;
			break;
		}
	}
};

static inline __attribute__((always_inline)) void mix(bool dirty)
{
	if (dirty)
		block = new int; // mix
	block = nullptr;
}

int main(int count, char **words)
{
	mode = count > 1 ? words[1] : "";
	grow();
	if (is("idle"))
		return 0;
	Synth synth;
	Jumper jumper;
	Forwarder forwarder;
	Switcher switcher;
	static const char *const names[] = { "Synth", "Jumper", "Forwarder", "Switcher" };
	Processor *volatile all[] = { &synth, &jumper, &forwarder, &switcher };
	for (volatile int i = 0; i < 4; i = i + 1)
		all[i]->process(is(names[i])); // loop
	mix(is("mix"));			       // main
	return count > 2 ? atoi(words[2]) : 0;
}
