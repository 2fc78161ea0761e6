/* Writers claim their bytes with one addition. A reader believes what it has copied only if the checksum
 * holds, since the ring may have come round meanwhile. */
#include "common/dump/functions.h"

#include "common/base/sys.h"

#define UNIT 16
#define RING_UNITS (1 << 17)
#define SERIAL_MASK ((1u << SCRIPT_SERIAL_BITS) - 1)

struct ring_entry {
	uint64_t checksum;
	struct script_function function; /* only as far as its text is used */
};

/* An entry that begins near the end runs on past it. */
#define RING_SIZE ((size_t)RING_UNITS * UNIT + sizeof(struct ring_entry))

static char *ring;
static uint32_t units_used;

bool functions_start(void)
{
	char *none = NULL, *made = load_acquire(ring) ? NULL : sys_map_zeros_apart(RING_SIZE);

	if (made &&
	    !__atomic_compare_exchange_n(&ring, &none, made, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		sys(munmap, made, RING_SIZE);
	return load_acquire(ring) != NULL;
}

static size_t size_of(const struct script_function *function)
{
	return least(offsetof(struct script_function, text) + function->name_size + function->file_size,
	             sizeof *function);
}

static uint64_t checksum_of(const struct script_function *function, uint32_t serial)
{
	return hash_bytes(function, size_of(function)) + serial;
}

static struct ring_entry *entry_at(uint32_t serial)
{
	return (struct ring_entry *)(ring + (size_t)(serial % RING_UNITS) * UNIT);
}

uint32_t functions_add(const struct script_function *function)
{
	uint32_t units = round_up(sizeof(uint64_t) + size_of(function), UNIT) / UNIT;
	uint32_t serial = (add_atomic(units_used, units) - units) & SERIAL_MASK;
	struct ring_entry *entry = entry_at(serial);

	memcpy(&entry->function, function, size_of(function));
	store_release(entry->checksum, checksum_of(function, serial));
	return serial;
}

bool functions_is_fresh(uint32_t serial)
{
	return ((load_relaxed(units_used) - serial) & SERIAL_MASK) < RING_UNITS / 2;
}

bool functions_get(uint32_t serial, struct script_function *function)
{
	const struct ring_entry *entry = entry_at(serial);
	uint64_t checksum = load_acquire(entry->checksum);

	*function = (struct script_function){entry->function.line, entry->function.name_size,
	                                     .file_size = entry->function.file_size};
	memcpy(function->text, entry->function.text,
	       size_of(function) - offsetof(struct script_function, text));
	return checksum == checksum_of(function, serial);
}
