/* Keeps an allocator busy from threads and a forked child. With an argument, it then reads freed memory. */
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

__attribute__((noinline)) static size_t churn(size_t rounds)
{
	std::map<size_t, std::string> kept;
	size_t check = 0;

	for (size_t i = 0; i < rounds; i++) {
		kept[i * 7919 % 10007] = std::string(16 + i * 31 % 2000, 'x');
		kept.erase(i * 104729 % 10007);
		try {
			check += i % 64 ? 0 : kept.at(i % 10007).size();
		} catch (const std::out_of_range &) {
			check++;
		}
	}
	return check;
}

int main(int argc, char **)
{
	size_t checks[2];
	std::thread first([&] { checks[0] = churn(ROUNDS); }), second([&] { checks[1] = churn(ROUNDS / 2); });
	int status;

	first.join();
	second.join();
	if (fork() == 0)
		_exit(churn(ROUNDS / 2) != checks[1]);
	wait(&status);
	printf("%zu %zu %d\n", checks[0], checks[1], status);
	if (argc > 1) {
		int *volatile freed = new int(1);

		delete freed;
		return *freed;
	}
}
