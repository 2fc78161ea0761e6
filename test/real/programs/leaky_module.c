/* A module for redis-server that forgets a little memory on every command. */
#include <stdlib.h>

static void *volatile last;

__attribute__((noinline)) void audit_command(void *command)
{
	(void)command;
	last = calloc(1, 48);
}

int RedisModule_OnLoad(void *context, void *arguments, int count)
{
	int (*get)(const char *name, void *function) = *(void **)context;
	void (*describe)(void *, const char *, int, int);
	void *(*add_filter)(void *, void (*)(void *), int);

	(void)arguments;
	(void)count;
	if (get("RedisModule_SetModuleAttribs", (void *)&describe) ||
	    get("RedisModule_RegisterCommandFilter", (void *)&add_filter))
		return 1;
	describe(context, "leaky", 1, 1);
	return !add_filter(context, audit_command, 0);
}
