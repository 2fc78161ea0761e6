/* What there is to say of a derived event, besides what trust.h says of its origin. */
#ifndef SELFPROF_TOOL_DERIVED_TRUST_H
#define SELFPROF_TOOL_DERIVED_TRUST_H

#include "profile/trust.h"

struct trust_line derived_trust(const struct profile *profile, const struct profile_event *event,
                                const struct trust *origin);

/* For lock-holder, the time in waits that were not seen, if that is enough to void the result; otherwise 0.
 */
uint64_t hidden_lock_waits(const struct profile_event *event, const struct trust *origin);

/* "mean parallelism 1.50; serial for 50.0% of the run", to be freed. */
char *parallelism_text(struct parallelism figures);

#endif
