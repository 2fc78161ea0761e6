/* Names the places where threads wait, each with enough of its callers to tell it from the others. */
#ifndef SELFPROF_TOOL_WAIT_PLACES_H
#define SELFPROF_TOOL_WAIT_PLACES_H

#include "profile/profile.h"

struct wait_places *wait_places_new(const struct profile *profile, uint32_t event);
void wait_places_free(struct wait_places *places);

/* "fgets < fetch_price < add_price < work", for a sample of that event or any other. Equal texts are one
 * pointer, which lasts as long as `places`. */
const char *wait_place(struct wait_places *places, const struct profile_sample *sample);

#endif
