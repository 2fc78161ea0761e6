/* Sets the calling thread's labels, with no system call. */
#include <errno.h>
#include <string.h>

#include "capture/labels.h"
#include "lifecycle/copies.h"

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
	PASS_TO_COPY_IN_CHARGE(selfprof_label_set, key, value);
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
	PASS_TO_COPY_IN_CHARGE(selfprof_label_clear);
	store_relaxed(this_threads_labels.size, 0);
	return 0;
}
