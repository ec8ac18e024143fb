// json_threads FILE THREADS: parses a JSON file once in each of many threads.
#include <cstdlib>
#include <fstream>
#include <thread>
#include <vector>

#include <nlohmann/json.hpp>

static void parse(const char *path)
{
	std::ifstream file(path);
	if (nlohmann::json::parse(file, nullptr, false).is_discarded())
		std::abort();
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	std::vector<std::thread> threads(std::strtoul(argv[2], nullptr, 10));
	for (auto &thread : threads)
		thread = std::thread(parse, argv[1]);
	for (auto &thread : threads)
		thread.join();
	return 0;
}
