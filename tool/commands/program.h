/* What can be told of a command before it runs: whether the library can get into it, and why it may not
 * start. */
#ifndef SELFPROF_TOOL_PROGRAM_H
#define SELFPROF_TOOL_PROGRAM_H

#include <stdbool.h>

struct program {
	char *path;           /* as found on PATH, or NULL */
	bool binary;          /* it is ELF, and so must never be handed to the shell as a script */
	char *obstacle;       /* a sentence on why it cannot be preloaded, with the cure; or NULL */
	char *needs_outside;  /* a clause on why it must be recorded from outside; or NULL */
	bool refuses_library; /* its loader would fail on ours, rather than go without */
	char *start_problem;  /* a likelier reason than errno's, should exec fail; or NULL */
};

/* Follows a script to its interpreter. */
void program_inspect(struct program *program, const char *command);
void program_clear(struct program *program);

#endif
