/* The evidence on a frame without unwind data: what its code shows, and what a word on the stack may be. */
#ifndef SELFPROF_UNWIND_INQUIRY_H
#define SELFPROF_UNWIND_INQUIRY_H

#include "common/unwind/bare_frames.h"
#include "common/unwind/paths.h"
#include "common/unwind/row_cache.h"

/* Each word that points outside the modules costs a system call to look at. */
#define SEARCH_READS 64
/* Some milliseconds. What was learned is kept, so the next walk gets further. */
#define MOST_EFFORT 150000

struct inquiry {
	struct bare_step *step;
	const struct address_space *space;
	const struct registers *registers;
	uint64_t key; /* of this place in this code */
	unsigned reads;
	bool generated; /* in no module, or in one's data */
};

/* What a word on the stack may be. */
enum verdict {
	NO_RETURN_ADDRESS,
	FOLLOWS_NO_CALL,
	CANNOT_LEAD_HERE,
	MAY_LEAD_HERE,
	LEADS_HERE,
};

struct suspect {
	uintptr_t address, callee;
	const struct module *module;
	enum verdict verdict;
};

/* A row, and where it leads from the frame in question. */
struct lead {
	union cached_row found;
	struct registers caller;
	enum step result;
};

extern const union cached_row frame_record;

static inline bool inquiry_is_spent(const struct inquiry *inquiry)
{
	return inquiry->step->reader->effort > MOST_EFFORT;
}

static inline uint64_t inquiry_key(const struct inquiry *inquiry, uint64_t question)
{
	return mix(inquiry->key + question);
}

void inquiry_row_ahead(const struct inquiry *inquiry, enum jump_reading jumps, union cached_row *found);

/* Also gives the row here, if `found` is not NULL and the way from the callee's entry shows one. */
enum verdict inquiry_read_from_entry(const struct inquiry *inquiry, uintptr_t callee,
                                     union cached_row *found);

struct suspect inquiry_examine(struct inquiry *inquiry, uintptr_t word);

bool inquiry_follow(const struct inquiry *inquiry, struct lead *lead);

enum code_answer inquiry_is_code(const struct inquiry *inquiry, const struct suspect *suspect);

/* An interpreter that is itself generated pushes return addresses of its own making. */
bool inquiry_is_made_by_interpreter(const struct inquiry *inquiry, const struct suspect *suspect);

bool inquiry_confirms(struct inquiry *inquiry, const struct lead *lead);

/* While Java's interpreter builds a frame or takes it down, the return address is in a register. */
bool inquiry_may_return_by_register(const struct inquiry *inquiry);

/* Errs towards yes, and makes no system call. */
bool inquiry_may_be_code(const struct inquiry *inquiry, uintptr_t word);

#endif
