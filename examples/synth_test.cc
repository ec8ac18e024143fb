// A small suite for docs/test-suites.md. BUG=leak or BUG=history in the environment plants a fault.
#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>
#include <vector>

static bool has_bug(const char *name)
{
	const char *bug = getenv("BUG");
	return bug && !strcmp(bug, name);
}

struct Synth {
	std::vector<float> buffer, history;

	explicit Synth(size_t frames) : buffer(frames)
	{
	}

	void process(float level)
	{
		for (float &sample : buffer)
			sample = level;
		if (has_bug("history"))
			history.push_back(level);
	}
};

TEST(Synth, Starts)
{
	for (int i = 0; i < 10; i++) {
		Synth *synth = new Synth(64);
		EXPECT_EQ(synth->buffer.size(), 64u);
		if (!has_bug("leak"))
			delete synth;
	}
}

TEST(Synth, Plays)
{
	Synth synth(256);
	synth.process(0.5f);
	EXPECT_EQ(synth.buffer[0], 0.5f);
}
