/* launch COUNT [NAME=VALUE...] PATH [ARGUMENT...] [::: another command]...
 * Runs the commands in turn, COUNT times over, with their output discarded. For command N it prints the
 * median time from spawn to wait, the peak resident memory, and how many runs failed. */
#include <spawn.h>

#include "bench.h"

#define MOST_COMMANDS 16
#define MOST_RUNS 1000
#define MOST_VARIABLES 1024

static struct command {
	char **argv, *environment[MOST_VARIABLES + 1];
	double times[MOST_RUNS];
	long peak_kb;
	int failures;
} commands[MOST_COMMANDS];

/* Returns the words after this command. */
static char **parse(struct command *command, char **word)
{
	int count = 0;

	for (; *word && **word != '/' && count < MOST_VARIABLES; word++)
		command->environment[count++] = *word;
	for (char **inherited = environ; *inherited && count < MOST_VARIABLES; inherited++)
		command->environment[count++] = *inherited;
	REQUIRE(*word && count < MOST_VARIABLES);
	for (command->argv = word; *word; word++)
		if (strcmp(*word, ":::") == 0) {
			*word = NULL;
			return word + 1;
		}
	return word;
}

static double time_once(struct command *command, const posix_spawn_file_actions_t *actions)
{
	struct rusage usage;
	pid_t child;
	int status;

	REQUIRE(command->argv[0]);
	uint64_t before = now_ns();
	REQUIRE(posix_spawn(&child, command->argv[0], actions, NULL, command->argv, command->environment) ==
	        0);
	REQUIRE(wait4(child, &status, 0, &usage) == child);
	uint64_t spent = now_ns() - before;
	command->failures += status != 0;
	if (usage.ru_maxrss > command->peak_kb)
		command->peak_kb = usage.ru_maxrss;
	return spent;
}

int main(int argc, char **argv)
{
	posix_spawn_file_actions_t actions;
	int count = 0, runs = argc > 2 ? atoi(argv[1]) : 0;

	REQUIRE(runs >= 1 && runs <= MOST_RUNS);
	for (char **word = argv + 2; *word; count++) {
		REQUIRE(count < MOST_COMMANDS);
		word = parse(&commands[count], word);
	}
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	/* The direction alternates, so that no command always follows the same one. */
	for (int run = 0; run < runs; run++)
		for (int i = 0; i < count; i++) {
			struct command *command = &commands[run % 2 ? count - 1 - i : i];

			command->times[run] = time_once(command, &actions);
		}
	for (int i = 0; i < count; i++)
		printf("ns_%d %.0f\npeak_kb_%d %ld\nfailures_%d %d\n", i, median(commands[i].times, runs), i,
		       commands[i].peak_kb, i, commands[i].failures);
	return 0;
}
