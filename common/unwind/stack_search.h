/* Searches the stack for the return address of a frame whose code shows no way out. */
#ifndef SELFPROF_UNWIND_STACK_SEARCH_H
#define SELFPROF_UNWIND_STACK_SEARCH_H

#include "common/unwind/inquiry.h"

#define SEARCH_WORDS 1024

enum outcome { FOUND_NOTHING, FOUND_GUESS, FOUND_PROOF };

/* `lead` comes as the one that was refuted, and leaves as the best. */
enum outcome search_stack(struct inquiry *inquiry, struct lead *lead);

#endif
