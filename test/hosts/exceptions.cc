// C++ exceptions and thread cancellation keep using the host's own unwinder; names are demangled.
// expect: main;app::Parser::parse.*__cxa_throw >= 330
#include "host.h"
#include <stdexcept>
namespace app
{
struct Parser {
	NAMED void parse(int);
};
void Parser::parse(int n)
{
	if (n >= 0)
		throw std::runtime_error("bad");
}
} // namespace app
struct Guard {
	~Guard()
	{
		puts("unwound");
	}
};
static void *waiter(void *)
{
	Guard g;
	for (;;)
		pause();
}
int main()
{
	pthread_t t = start(waiter, nullptr);
	double end = ms_on(CLOCK_THREAD_CPUTIME_ID) + 500;
	while (ms_on(CLOCK_THREAD_CPUTIME_ID) < end)
		for (int i = 0; i < 100; i++)
			try {
				app::Parser().parse(i);
			} catch (const std::exception &) {
			}
	pthread_cancel(t);
	pthread_join(t, nullptr);
}
