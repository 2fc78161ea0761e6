// inlined MILLISECONDS: optimised C++ with debug information, nearly all of whose frames are inlined.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <random>
#include <string>
#include <vector>

int main(int argc, char **argv)
{
	std::mt19937 dice(1);
	std::clock_t end = (argc > 1 ? std::atol(argv[1]) : 0) * (CLOCKS_PER_SEC / 1000);
	size_t distinct = 0;

	while (std::clock() < end) {
		std::vector<std::string> words(5000);
		std::map<std::string, int> counts;

		std::generate(words.begin(), words.end(), [&] { return std::to_string(dice() % 3000); });
		for (const auto &word : words)
			counts[word]++;
		std::sort(words.begin(), words.end());
		distinct += counts.size();
	}
	std::printf("distinct %zu\n", distinct);
}
