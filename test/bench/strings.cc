// strings THREADS ROUNDS: each thread does little but fill and empty a map of strings.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

static void churn(long rounds)
{
	size_t total = 0;

	for (long round = 0; round < rounds; round++) {
		std::map<int, std::string> map;

		for (int i = 0; i < 2000; i++)
			map[i * 7919 % 2003] = std::string(20 + i % 100, 'x');
		total += map.size();
	}
	if (total != 2000 * static_cast<size_t>(rounds))
		std::abort();
}

int main(int argc, char **argv)
{
	std::vector<std::thread> threads;

	if (argc != 3)
		return 2;
	long rounds = std::strtol(argv[2], nullptr, 10);
	for (long i = 1; i < std::strtol(argv[1], nullptr, 10); i++)
		threads.emplace_back(churn, rounds);
	churn(rounds);
	for (std::thread &thread : threads)
		thread.join();
}
