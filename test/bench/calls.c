/* calls [pinned] NAME...: the nanoseconds that each named operation takes, as the median of many batches. */
#include <selfprof/profile.h>
#include <sys/syscall.h>

#include "bench.h"

/* Found in the preload, so that the bare host does not load the library. */
#pragma weak selfprof_label_set

#define MOST_BATCHES 400
#define FIRST_FD 100
#define BATCH 100

static void *nothing(void *argument)
{
	return argument;
}

static void create_and_join(int i)
{
	(void)i;
	REQUIRE(pthread_join(start(nothing, NULL), NULL) == 0);
}

static void fork_exec_wait(int i)
{
	pid_t child = fork();

	(void)i;
	if (child == 0) {
		execl("/bin/true", "true", NULL);
		_exit(127);
	}
	REQUIRE(child > 0 && status_of(child) == 0);
}

/* The set holds every signal, and so the profiler's too. */
static void block_or_unblock(int i)
{
	sigset_t all, before;

	sigfillset(&all);
	REQUIRE(sigprocmask(i % 2 ? SIG_UNBLOCK : SIG_BLOCK, &all, &before) == 0);
}

static void on_signal(int signal)
{
	(void)signal;
}

static void set_action(int i)
{
	static const struct sigaction actions[] = {{.sa_handler = on_signal}, {.sa_handler = SIG_IGN}};
	struct sigaction before;

	REQUIRE(sigaction(SIGUSR1, &actions[i % 2], &before) == 0);
}

static void duplicate(int i)
{
	REQUIRE(dup2(STDIN_FILENO, FIRST_FD + i) == FIRST_FD + i);
}

static void close_duplicate(int i)
{
	REQUIRE(close(FIRST_FD + i) == 0);
}

static void get_flags(int i)
{
	(void)i;
	REQUIRE(fcntl(STDIN_FILENO, F_GETFL) >= 0);
}

static void raw_call(int i)
{
	(void)i;
	REQUIRE(syscall(SYS_gettid) > 0);
}

static void set_label(int i)
{
	REQUIRE(selfprof_label_set("route", i % 2 ? "/checkout" : "/search") == 0);
}

static const struct operation {
	const char *name;
	void (*run)(int), (*prepare)(int);
	int batches, batch;
} operations[] = {
	{"thread", create_and_join, NULL, 50, 10},
	{"fork", fork_exec_wait, NULL, 25, 1},
	{"sigprocmask", block_or_unblock, NULL, MOST_BATCHES, BATCH},
	{"close", close_duplicate, duplicate, MOST_BATCHES, BATCH},
	{"sigaction", set_action, NULL, MOST_BATCHES, BATCH},
	{"fcntl", get_flags, NULL, MOST_BATCHES, BATCH},
	{"dup2", duplicate, NULL, MOST_BATCHES, BATCH},
	{"syscall", raw_call, NULL, MOST_BATCHES, BATCH},
	{"label", set_label, NULL, MOST_BATCHES, BATCH},
};

static double measure(const struct operation *operation)
{
	double times[MOST_BATCHES];

	for (int batch = 0; batch < operation->batches; batch++) {
		for (int i = 0; operation->prepare && i < operation->batch; i++)
			operation->prepare(i);
		uint64_t before = now_ns();
		for (int i = 0; i < operation->batch; i++)
			operation->run(i);
		times[batch] = (double)(now_ns() - before) / operation->batch;
	}
	return median(times, operation->batches);
}

int main(int argc, char **argv)
{
	for (int word = 1; word < argc; word++) {
		if (strcmp(argv[word], "pinned") == 0)
			pin();
		for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
			if (strcmp(argv[word], operations[i].name) == 0)
				printf("%s %.2f\n", argv[word], measure(&operations[i]));
	}
	return 0;
}
