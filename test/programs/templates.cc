// Much optimised C++ from little source: templates, lambdas, exceptions and local functions.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace app
{
namespace
{
inline __attribute__((always_inline)) unsigned scramble(unsigned x)
{
	return (x ^ x >> 15) * 2654435761u;
}
} // namespace

template <typename Key> struct Index {
	std::map<Key, unsigned> ordered;
	std::unordered_map<Key, unsigned> hashed;

	__attribute__((noinline)) void add(const Key &key)
	{
		if (++ordered[key] != ++hashed[key])
			throw std::logic_error("the two maps differ");
	}
};

__attribute__((noinline)) size_t work(unsigned count)
{
	std::vector<std::string> words;
	Index<std::string> by_word;
	Index<unsigned> by_number;

	for (unsigned i = 0; i < count; i++) {
		words.push_back(std::to_string(scramble(i) % 5000));
		by_word.add(words.back());
		by_number.add(scramble(i) % 777);
	}
	std::stable_sort(words.begin(), words.end(),
	                 [](const std::string &a, const std::string &b) { return a > b; });
	std::sort(words.begin(), words.end());
	return std::unique(words.begin(), words.end()) - words.begin();
}
} // namespace app

int main(int argc, char **argv)
{
	std::printf("%zu\n", app::work(argc > 1 ? std::atoi(argv[1]) : 200000));
}
