/* Writes over its arguments as servers do. usage: titled HOW [kill] */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static char *area;
static size_t arguments_size;

static void work(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

static void set_title(const char *title)
{
	memcpy(area, title, strlen(title) + 1);
}

static void lose_the_area(void)
{
	size_t page = getpagesize();

	munmap(area - (size_t)area % page, page);
	work();
	_exit(0);
}

static void leave_the_first_stack(void)
{
	static char stack[1 << 18];
	static ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
	makecontext(&context, lose_the_area, 0);
	setcontext(&context);
}

int main(int argc, char **argv)
{
	bool killed = argc > 2;
	char how[32];

	snprintf(how, sizeof how, "%s", argv[1]);
	area = argv[0];
	arguments_size = argv[argc - 1] + strlen(argv[argc - 1]) + 1 - area;
	if (!strcmp(how, "long")) {
		set_title("titled: a title that is a good deal longer than the arguments were");
	} else if (!strcmp(how, "unended")) {
		memset(area, 'x', arguments_size + 2);
	} else if (!strcmp(how, "cut")) {
		*strrchr(area, '/') = '\0';
	} else if (!strcmp(how, "unmapped")) {
		leave_the_first_stack();
	} else if (!strcmp(how, "brief")) {
		set_title("titled: brief");
		return 0;
	} else if (!strcmp(how, "asleep")) {
		set_title("titled: asleep");
		usleep(300000);
		raise(SIGKILL);
	} else if (!strcmp(how, "family")) {
		set_title("titled: master");
		work();
		for (int i = 0; i < 2; i++) {
			if (fork() == 0) {
				if (i)
					set_title("titled: worker");
				break;
			}
			wait(NULL);
		}
	}
	work();
	if (killed)
		raise(SIGKILL);
	return 0;
}
