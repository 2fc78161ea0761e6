// Each argument names a way to be slow. They take turns for half a second of CPU time.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <fcntl.h>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

#define PLANTED __attribute__((noinline))

static volatile double sink;

static bool more()
{
	return clock() < CLOCKS_PER_SEC / 2;
}

PLANTED void compute()
{
	for (int i = 0; i < 1000000; i++)
		sink = sink + i;
}

PLANTED void rebuild_index()
{
	std::map<std::string, std::vector<int>> index;

	for (int i = 0; i < 5000; i++)
		index[std::to_string(i * 7919 % 5003)].push_back(i);
	sink = (double)index.size();
}

PLANTED void order_prices()
{
	std::vector<double> prices(20000);

	for (size_t i = 0; i < prices.size(); i++)
		prices[i] = std::sin((double)i);
	std::sort(prices.begin(), prices.end());
	sink = prices[0];
}

PLANTED void churn()
{
	for (int i = 0; i < 50000; i++) {
		void *volatile block = malloc(2000 + i % 64);
		free(block);
	}
}

PLANTED void refuse()
{
	throw std::runtime_error("no");
}

PLANTED void try_often()
{
	for (int i = 0; i < 1000; i++)
		try {
			refuse();
		} catch (const std::exception &) {
			sink = i;
		}
}

PLANTED void touch_pages()
{
	const size_t size = 1 << 20;

	for (int i = 0; i < 10; i++) {
		char *pages = (char *)mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		                           -1, 0);

		memset(pages, 1, size);
		munmap(pages, size);
	}
}

PLANTED void read_noise()
{
	static char noise[1 << 16];
	static int fd = open("/dev/urandom", O_RDONLY);

	for (int i = 0; i < 20; i++)
		sink = (double)read(fd, noise, sizeof noise);
}

PLANTED void look_up()
{
	for (int i = 0; i < 10000; i++)
		sink = !dlsym(RTLD_DEFAULT, "printf");
}

PLANTED void take_lock()
{
	static std::mutex lock;

	for (int i = 0; i < 100000; i++) {
		std::lock_guard<std::mutex> held(lock);
		sink = sink + 1;
	}
}

int main(int argc, char **argv)
{
	const std::map<std::string, void (*)()> works = {{"compute", compute},
	                                                 {"index", rebuild_index},
	                                                 {"sort", order_prices},
	                                                 {"churn", churn},
	                                                 {"throw", try_often},
	                                                 {"pages", touch_pages},
	                                                 {"kernel", read_noise},
	                                                 {"symbols", look_up},
	                                                 {"lock", take_lock},
	                                                 {"quit", [] { exit(0); }},
	                                                 {"sleep", [] {
								  usleep(1000000);
								  exit(0);
							  }}};

	while (more())
		for (int i = 1; i < argc; i++)
			works.at(argv[i])();
}
