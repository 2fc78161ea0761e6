/* Does, from several threads at once, all that tends to break a profiler, and checks each result. It runs a
 * round for each seed on standard input, and answers when it is down to one thread again. */
#include "host.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <malloc.h>
#include <poll.h>
#include <random>
#include <setjmp.h>
#include <spawn.h>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <sys/time.h>
#include <thread>
#include <vector>

using Dice = std::minstd_rand;

enum { WORKERS = 4, ACTS_EACH = 400, PLUGINS = 3, CHILD_STATUS = 42 };

static char *self;
static thread_local sigjmp_buf *escape;
static thread_local volatile sig_atomic_t caught[NSIG];

/* A sample must leave errno and the floating-point registers as they were. */
NAMED static void spin(unsigned steps)
{
	volatile int *error = &errno;
	int before = *error;
	double sum = 0;

	*error = EDOM;
	for (unsigned i = 0; i < steps; i++)
		sum += i;
	REQUIRE(*error == EDOM && 2 * sum == steps * (steps - 1.0));
	*error = before;
}

static void on_signal(int signal)
{
	caught[signal] = caught[signal] + 1;
	spin(10000);
}

static void on_fault(int)
{
	REQUIRE(escape);
	spin(50000);
	siglongjmp(*escape, 1);
}

static void handle(int signal, void (*handler)(int), int flags = 0)
{
	struct sigaction action = {};

	action.sa_handler = handler;
	action.sa_flags = SA_RESTART | flags;
	REQUIRE(sigaction(signal, &action, nullptr) == 0);
}

struct AllBlocked {
	sigset_t before;

	AllBlocked()
	{
		sigset_t all;

		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, &before);
	}
	~AllBlocked()
	{
		pthread_sigmask(SIG_SETMASK, &before, nullptr);
	}
};

static void allocate(Dice &dice)
{
	std::vector<std::string> blocks;

	for (int i = 0; i < 300; i++)
		blocks.emplace_back(1 + dice() % (i % 50 ? 2000 : 400000), (char)i);
	for (int i = 0; i < 300; i++)
		REQUIRE(blocks[i].front() == (char)i && blocks[i].back() == (char)i);
}

NAMED static void descend(int depth, int &unwound)
{
	struct Counter {
		int &count;
		~Counter()
		{
			count++;
		}
	} counter = {unwound};

	if (depth > 1)
		descend(depth - 1, unwound);
	if (depth == 1)
		throw std::runtime_error("from the bottom");
}

static void throw_through_frames(Dice &dice)
{
	int depth = 1 + dice() % 40, unwound = 0;

	try {
		descend(depth, unwound);
	} catch (const std::runtime_error &) {
		depth -= unwound;
	}
	REQUIRE(depth == 0);
}

static void load_plugin(Dice &dice)
{
	int frame = 64 << dice() % PLUGINS;
	void *plugin = dlopen(("./plugin" + std::to_string(frame) + ".so").c_str(), RTLD_NOW);

	REQUIRE(plugin);
	auto call = (int (*)(void (*)(void *), void *))dlsym(plugin, "plugin_call");
	REQUIRE(call([](void *own) { throw_through_frames(*(Dice *)own); }, &dice) == frame);
	REQUIRE(dlclose(plugin) == 0);
}

static void hold_the_loader(Dice &)
{
	void *frames[32];

	dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return spin(10000), 0; }, nullptr);
	REQUIRE(backtrace(frames, 32) >= 3);
}

static void *end_in_some_way(void *way)
{
	spin(1000 << (uintptr_t)way / 3);
	if ((uintptr_t)way % 3 == 1)
		pthread_exit(way);
	while ((uintptr_t)way % 3 == 2)
		pause();
	return way;
}

static void start_threads(Dice &dice)
{
	pthread_t threads[4];
	uintptr_t ways[4];
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	for (int i = 0; i < 4; i++) {
		ways[i] = dice() % 27;
		REQUIRE(pthread_create(&threads[i], &attributes, end_in_some_way, (void *)ways[i]) == 0);
	}
	for (int i = 0; i < 4; i++) {
		bool cancelled = ways[i] % 3 == 2;
		void *result;

		if (cancelled)
			pthread_cancel(threads[i]);
		REQUIRE(pthread_join(threads[i], &result) == 0);
		REQUIRE(result == (cancelled ? PTHREAD_CANCELED : (void *)ways[i]));
	}
}

static void signal_itself(int signal)
{
	int before = caught[signal];
	{
		AllBlocked blocked;

		pthread_kill(pthread_self(), signal);
		spin(100000);
		REQUIRE(caught[signal] == before);
	}
	pthread_kill(pthread_self(), signal);
	REQUIRE(caught[signal] == before + 2);
}

static void take_signals(Dice &dice)
{
	signal_itself(dice() % 2 ? SIGUSR1 : SIGUSR2);
}

static void signal_a_busy_thread(Dice &)
{
	std::thread target([] {
		while (caught[SIGRTMIN] < 20)
			spin(1000);
	});

	for (int i = 0; i < 20; i++)
		REQUIRE(pthread_kill(target.native_handle(), SIGRTMIN) == 0);
	target.join();
}

static void recover_from_a_fault(Dice &dice)
{
	static void *forbidden = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	std::vector<char> room(64 << 10);
	stack_t own = {room.data(), dice() % 2 ? 0 : SS_DISABLE, room.size()},
		none = {nullptr, SS_DISABLE, 0};
	sigjmp_buf here;

	REQUIRE(sigaltstack(&own, nullptr) == 0);
	escape = &here;
	if (sigsetjmp(here, 1) == 0) {
		*(volatile char *)forbidden = 1;
		REQUIRE(!"a fault");
	}
	escape = nullptr;
	REQUIRE(sigaltstack(&none, nullptr) == 0);
}

static void sleep_undisturbed(Dice &dice)
{
	AllBlocked blocked;
	sigset_t pending;

	for (int i = 0; i < 4; i++) {
		spin(dice() % 50000);
		REQUIRE(usleep(50) == 0 && poll(nullptr, 0, i == 0) == 0);
	}
	REQUIRE(sigpending(&pending) == 0 && !sigismember(&pending, SIGIO));
}

static void *spin_for_ever(void *)
{
	for (;;)
		spin(1000);
}

static void replace_image(unsigned more_times)
{
	execl(self, self, std::to_string(more_times).c_str(), nullptr);
	REQUIRE(!"an exec");
}

/* Keeps off the loader, which another thread may have been in the middle of changing. */
static void live_as_a_child(Dice &dice)
{
	if (dice() % 2)
		start(spin_for_ever, nullptr);
	if (dice() % 2) {
		handle(SIGIO, on_signal);
		signal_itself(SIGIO);
	}
	for (int fd = 3; fd < 64 && dice() % 64; fd++)
		close(fd);
	allocate(dice);
	if (dice() % 2)
		replace_image(dice() % 2);
	_exit(CHILD_STATUS);
}

static void start_a_process(Dice &dice)
{
	char none[] = "0", *arguments[] = {self, none, nullptr};
	pid_t child = -1;

	switch (dice() % 8) {
	case 0:
		REQUIRE(posix_spawn(&child, self, nullptr, nullptr, arguments, environ) == 0);
		break;
	case 1:
		if ((child = vfork()) == 0) {
			execv(self, arguments);
			_exit(1);
		}
		break;
	case 2:
		REQUIRE(system("exit 42") == CHILD_STATUS << 8);
		return;
	case 3:
		if ((child = fork()) == 0)
			spin_for_ever(nullptr);
		spin(dice() % 1000000);
		REQUIRE(child > 0 && kill(child, SIGKILL) == 0 && status_of(child) == SIGKILL);
		return;
	default:
		if ((child = fork()) == 0)
			live_as_a_child(dice);
	}
	REQUIRE(child > 0);
	int status = status_of(child);
	if (status != CHILD_STATUS << 8)
		printf("child %d ended with status %#x\n", child, status);
	REQUIRE(status == CHILD_STATUS << 8);
}

static void fail_to_exec(Dice &)
{
	REQUIRE(execl("./missing", "missing", nullptr) == -1 && errno == ENOENT);
}

NAMED static void work(unsigned seed)
{
	static void (*const acts[])(Dice &) = {
		allocate,     throw_through_frames, load_plugin,          hold_the_loader, start_threads,
		take_signals, signal_a_busy_thread, recover_from_a_fault, fail_to_exec,    sleep_undisturbed,
	};
	Dice dice(seed);

	for (int i = 0; i < ACTS_EACH; i++)
		(dice() % 32 ? acts[dice() % std::size(acts)] : start_a_process)(dice);
}

static void run_round(unsigned seed)
{
	itimerval often = {{0, 2000}, {0, 2000}}, never = {};
	std::vector<std::thread> workers;

	for (int i = 0; i < WORKERS; i++)
		workers.emplace_back(work, seed * WORKERS + i);
	AllBlocked so_that_alarms_go_to_the_workers;
	setitimer(ITIMER_REAL, &often, nullptr);
	for (auto &worker : workers)
		worker.join();
	setitimer(ITIMER_REAL, &never, nullptr);
}

int main(int argc, char **argv)
{
	self = argv[0];
	if (argc > 1) {
		spin(300000);
		if (argv[1][0] != '0')
			replace_image(argv[1][0] - '1');
		return CHILD_STATUS;
	}
	for (int signal : {SIGALRM, SIGUSR1, SIGRTMIN})
		handle(signal, on_signal);
	handle(SIGUSR2, on_signal, SA_ONSTACK);
	handle(SIGSEGV, on_fault, SA_ONSTACK);
	/* Whatever libc loads at its first use is loaded before there is a fork to race with. */
	Dice dice;
	start_threads(dice);
	for (unsigned seed; scanf("%u", &seed) == 1;) {
		run_round(seed);
		malloc_trim(0);
		printf("calm\n");
		fflush(stdout);
	}
}
