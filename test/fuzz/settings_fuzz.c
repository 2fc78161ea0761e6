/* The input is an environment, one entry to a line. Whatever it says, every setting stays within its limits.
 */
#include <stdlib.h>
#include <string.h>

#include "common/settings/settings.h"

static void check_complaint(const char *message, void *context)
{
	(void)context;
	if (!strstr(message, SETTINGS_PREFIX))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size), *rest = text, *environment[16] = {0};
	struct settings settings;

	for (int i = 0; i < 15 && rest; i++)
		environment[i] = strdup(strsep(&rest, "\n"));
	settings_read(&settings, environment, &(struct complaints){check_complaint, NULL});
	for (const struct setting *setting = settings_table; setting < settings_table + settings_count;
	     setting++) {
		uint64_t value;

		memcpy(&value, (char *)&settings + setting->offset, sizeof value);
		if (setting->high && value && (value < setting->low || value > setting->high))
			abort();
	}
	for (char **entry = environment; *entry; entry++)
		free(*entry);
	free(text);
	return 0;
}
