// Parses a JSON file, REPEAT times: the program behind the demo and the benchmarks.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <fstream>

#include <nlohmann/json.hpp>

static size_t count_values(const char *path)
{
	std::ifstream file(path);
	const nlohmann::json document = nlohmann::json::parse(file);
	size_t count = 0;
	for (const auto &member : document)
		count += member.size();
	return count;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		std::fputs("usage: json FILE [REPEAT]\n", stderr);
		return 2;
	}
	try {
		size_t count = 0;
		for (long left = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 1; left > 0; left--)
			count += count_values(argv[1]);
		std::printf("%zu values\n", count);
	} catch (const std::exception &error) {
		std::fprintf(stderr, "%s: %s\n", argv[1], error.what());
		return 1;
	}
	return 0;
}
