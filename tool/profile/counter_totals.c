/* Adds up counter readings. */
#include "profile/counter_totals.h"

struct counter_total *counter_totals_new(const struct profile *profile)
{
	struct counter_total *totals = g_new0(struct counter_total, profile->counter_count + 1);

	for (size_t i = 0; i < profile->reading_count; i++) {
		const struct profile_reading *reading = &profile->readings[i];
		struct counter_total *total = &totals[reading->counter];

		total->value += reading->value;
		total->enabled_ns += reading->enabled_ns;
		total->running_ns += MIN(reading->running_ns, reading->enabled_ns);
		total->unseen_ns += reading->running_ns ? 0 : reading->enabled_ns;
		total->readings++;
	}

	/* A reading in which the counter never got the hardware has nothing to scale; the rest stand in. */
	for (struct counter_total *total = totals; total < totals + profile->counter_count; total++)
		if (total->unseen_ns && total->unseen_ns < total->enabled_ns)
			total->value = MIN((double)total->value * total->enabled_ns /
			                           (total->enabled_ns - total->unseen_ns),
			                   0x1p62);
	return totals;
}
