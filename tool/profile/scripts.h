/* What a profile with interpreted frames says of the interpreter, and of the waits in its scripts. */
#ifndef SELFPROF_TOOL_SCRIPTS_H
#define SELFPROF_TOOL_SCRIPTS_H

#include "profile/profile.h"

/* Sets `machinery` for each function, the user's among them: ownership clears it for those. */
void scripts_find_machinery(struct profile *profile);

/* Labels functions that differ only in their files' folders with as much of those as sets them apart. */
void scripts_tell_apart(struct profile *profile);

bool profile_has_scripts(const struct profile *profile);
bool stack_is_in_script(const struct profile *profile, uint32_t stack);

/* Python builds all three on one kind of lock, so only its own frames tell them apart. */
enum script_wait { SCRIPT_DOES_NOT_WAIT, SCRIPT_LOCKS, SCRIPT_AWAITS_SIGNAL, SCRIPT_JOINS };

enum script_wait script_wait_of(const struct profile *profile, const struct activity *activity,
                                uint32_t stack);

#endif
