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
	if (function->kind == FUNCTION_INTERPRETED)
		return !function->mine && has_word(function->name, waiting_words);
	return function->kind == FUNCTION_CODE && !function_is_nameless(function) &&
	       (has_word(function->name, waiting_words) || takes_lock(function));
}

enum lock_clue { NO_CLUE, FOR_LOCK, NOT_FOR_LOCK };

/* The first clue counts. `also_waits` is a part of the names of more functions to look past, or NULL. */
static bool waits_for_lock(const struct profile *profile, uint32_t stack,
                           enum lock_clue (*clue_in)(const struct function *), const char *also_waits)
{
	for (int depth = 0; depth < DEEPEST_LOCK && stack != PROFILE_NONE;
	     depth++, stack = profile->stacks[stack].caller) {
		const struct location *location = &profile->locations[profile->stacks[stack].location];
		const struct function *function = NULL;

		for (uint32_t i = 0; i < location->frame_count; i++) {
			function = &profile->functions[profile->frames[location->first_frame + i].function];

			enum lock_clue clue = clue_in(function);
			if (clue != NO_CLUE)
				return clue == FOR_LOCK;
		}
		/* The innermost is the system call's own function, whatever it is called. */
		if (depth && function && !function_only_waits(function) && !function_is_nameless(function) &&
		    !(also_waits && strstr(function->name, also_waits)))
			break;
	}
	return false;
}

static enum lock_clue clue_to_taking(const struct function *function)
{
	return function_only_waits(function) && takes_lock(function) ? FOR_LOCK : NO_CLUE;
}

bool stack_takes_lock(const struct profile *profile, uint32_t stack)
{
	return waits_for_lock(profile, stack, clue_to_taking, NULL);
}

static enum lock_clue clue_to_futex(const struct function *function)
{
	static const char *const conditions[] = {"cond",    "condvar", "condition", "cnd",
	                                         "barrier", "join",    NULL};
	static const char *const semaphores[] = {"sem", "semaphore", NULL};

	if (takes_lock(function) || has_word(function->name, semaphores))
		return FOR_LOCK;
	return has_word(function->name, conditions) ? NOT_FOR_LOCK : NO_CLUE;
}

bool stack_sleeps_for_lock(const struct profile *profile, uint32_t stack)
{
	/* Go's is futexsleep, in one word. */
	return waits_for_lock(profile, stack, clue_to_futex, "futex");
}
