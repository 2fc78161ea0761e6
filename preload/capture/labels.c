/* Puts labels in the dump, only when a sample needs them. */
#include "capture/labels.h"

#include <string.h>

#include "common/dump/stacks.h"

__thread struct labels this_threads_labels;

bool labels_intern(struct writer *writer, const struct labels *labels, uint32_t *id)
{
	char text[sizeof labels->text];
	size_t size = labels && !load_relaxed(labels->changing)
	                      ? least(load_relaxed(labels->size), sizeof text)
	                      : 0;

	*id = 0;
	if (likely(!size))
		return true;
	memcpy(text, labels->text, size); /* they may be another thread's */

	uint64_t key = hash_bytes(text, size);
	if ((*id = ids_find(writer, key)))
		return true;
	if (!writer_reserve(writer, record_room(2, size)))
		return false;
	*id = ids_next(writer, ID_LABELS);
	record_begin(writer, SELFPROF_RECORD_LABELS);
	record_number(writer, *id);
	record_bytes(writer, text, size);
	record_end(writer);
	ids_remember(writer, key, *id);
	return true;
}
