// Finds the longest line of a text, and counts its distinct words. It wastes allocations and leaks.
#include <cstring>
#include <iostream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

static char *longest;

static void keep_longest(const std::string &line)
{
	if (!longest || line.size() > strlen(longest))
		longest = strdup(line.c_str());
}

static std::vector<std::string> split(const std::string &line)
{
	std::vector<std::string> words;
	std::istringstream stream(line);
	for (std::string word; stream >> word;)
		words.push_back(word);
	return words;
}

int main()
{
	std::set<std::string> seen;
	for (std::string line; std::getline(std::cin, line);) {
		keep_longest(line);
		for (const std::string &word : split(line))
			seen.insert(word);
	}
	std::cout << seen.size() << " words, " << (longest ? strlen(longest) : 0) << " columns\n";
}
