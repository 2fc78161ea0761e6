/* Sets labels with no system call, and puts them in the dump only when a sample needs them. */
#include "sample/labels.h"

#include <errno.h>
#include <string.h>

#include "sample/stacks.h"

__thread struct labels this_threads_labels;

static void set_changing(struct labels *labels, bool changing)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	store_relaxed(labels->changing, changing);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static size_t pair_size(const char *pair)
{
	size_t key = strlen(pair) + 1;

	return key + strlen(pair + key) + 1;
}

int selfprof_label_set(const char *key, const char *value)
{
	struct labels *labels = &this_threads_labels;
	size_t at = 0;
	int order = 1;

	if (!key || !*key)
		return -EINVAL;
	while (at < labels->size && (order = strcmp(labels->text + at, key)) < 0)
		at += pair_size(labels->text + at);

	size_t key_size = strlen(key) + 1, old = order == 0 ? pair_size(labels->text + at) : 0;
	size_t size = value ? key_size + strlen(value) + 1 : 0;
	if (labels->size - old + size > sizeof labels->text)
		return -ENOSPC;
	set_changing(labels, true);
	memmove(labels->text + at + size, labels->text + at + old, labels->size - at - old);
	if (value) {
		memcpy(labels->text + at, key, key_size);
		memcpy(labels->text + at + key_size, value, size - key_size);
	}
	labels->size += size - old;
	set_changing(labels, false);
	return 0;
}

int selfprof_label_clear(void)
{
	store_relaxed(this_threads_labels.size, 0);
	return 0;
}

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
