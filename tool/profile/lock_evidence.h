/* Gathers what the dumps say of locks while they are loaded, and makes profile.locks of it. */
#ifndef SELFPROF_TOOL_LOCK_EVIDENCE_H
#define SELFPROF_TOOL_LOCK_EVIDENCE_H

#include "profile/profile.h"
#include "symbols/dump_names.h"

struct lock_evidence *lock_evidence_new(struct profile *profile);

/* For any wait that may be for a lock: those that are not for a lock are left out here. */
void lock_evidence_add_wait(struct lock_evidence *evidence, struct dump_names *names,
                            const struct profile_sample *wait, const struct dump_subject *subject);

/* `sample` is the hold's own, translated; with no stack, that is PROFILE_NONE. */
void lock_evidence_add_hold(struct lock_evidence *evidence, const struct profile_sample *sample,
                            const struct dump_hold *hold);

/* Once all dumps are in. Frees the evidence. */
void lock_evidence_finish(struct lock_evidence *evidence);

#endif
