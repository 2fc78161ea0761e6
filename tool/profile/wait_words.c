/* Splits names into words, in snake_case or CamelCase, so that "block" and "clock" are not "lock". */
#include "profile/wait_words.h"
#include <string.h>

enum { DEEPEST_LOCK = 10 };

static const char *const lock_words[] = {"lock", "mutex", "rwlock", "rdlock", "wrlock", "spinlock", NULL};
static const char *const waiting_words[] = {"wait",      "timedwait", "waiter", "sleep", "poll",
                                            "epoll",     "park",      "futex",  "cond",  "condvar",
                                            "semaphore", "latch",     NULL};
/* As in run_with_lock, which has it already. */
static const char *const holding_words[] = {"with", "without", "under", "hold", "holding",
                                            "held", "free",    "no",    NULL};

static size_t word_length(const char *word)
{
	size_t length = 1;

	/* The last capital of a run begins the next word: LWLock. */
	while (g_ascii_isupper(word[0]) && g_ascii_isupper(word[length]) &&
	       !g_ascii_islower(word[length + 1]))
		length++;
	while (g_ascii_islower(word[length]))
		length++;
	return length;
}

/* Template arguments and parameters name other things. */
static bool has_word(const char *name, const char *const *words)
{
	int depth = 0;

	for (size_t length; *name; name += length) {
		length = g_ascii_isalpha(*name) ? word_length(name) : 1;
		depth += (*name == '<' || *name == '(') - (*name == '>' || *name == ')');
		for (const char *const *word = words; depth <= 0 && length > 1 && *word; word++)
			if (!g_ascii_strncasecmp(name, *word, length) && !(*word)[length])
				return true;
	}
	return false;
}

bool function_is_nameless(const struct function *function)
{
	return strstr(function->name, "+0x") || !strcmp(function->name, "[unknown]");
}

static bool takes_lock(const struct function *function)
{
	return has_word(function->name, lock_words) && !has_word(function->name, holding_words);
}

bool function_only_waits(const struct function *function)
{
	return function->kind == FUNCTION_CODE && !function_is_nameless(function) &&
	       (has_word(function->name, waiting_words) || takes_lock(function));
}

bool stack_takes_lock(const struct profile *profile, uint32_t stack)
{
	for (int depth = 0; depth < DEEPEST_LOCK && stack != PROFILE_NONE;
	     depth++, stack = profile->stacks[stack].caller) {
		const struct location *location = &profile->locations[profile->stacks[stack].location];
		const struct function *function = NULL;

		for (uint32_t i = 0; i < location->frame_count; i++) {
			function = &profile->functions[profile->frames[location->first_frame + i].function];
			if (function_only_waits(function) && takes_lock(function))
				return true;
		}
		/* The innermost is the system call's own function, whatever it is called. */
		if (depth && function && !function_only_waits(function) && !function_is_nameless(function))
			break;
	}
	return false;
}

bool stack_sleeps_for_lock(const struct profile *profile, uint32_t stack)
{
	static const char *const conditions[] = {"cond",    "condvar", "condition", "cnd",
	                                         "barrier", "join",    NULL};
	static const char *const semaphores[] = {"sem", "semaphore", NULL};

	for (int depth = 0; depth < DEEPEST_LOCK && stack != PROFILE_NONE;
	     depth++, stack = profile->stacks[stack].caller) {
		const struct location *location = &profile->locations[profile->stacks[stack].location];
		const struct function *function = NULL;

		for (uint32_t i = 0; i < location->frame_count; i++) {
			function = &profile->functions[profile->frames[location->first_frame + i].function];
			if (takes_lock(function) || has_word(function->name, semaphores))
				return true;
			if (has_word(function->name, conditions))
				return false;
		}
		/* Go's is futexsleep, in one word. */
		if (depth && function && !function_only_waits(function) && !function_is_nameless(function) &&
		    !strstr(function->name, "futex"))
			break;
	}
	return false;
}
