/* Steps out of a frame whose code has no unwind data, by reading the code. */
#ifndef SELFPROF_UNWIND_BARE_FRAMES_H
#define SELFPROF_UNWIND_BARE_FRAMES_H

#include "common/unwind/code.h"
#include "common/unwind/modules.h"
#include "common/unwind/stepper.h"

/* Whether the stack is searched, where the code shows no way out. */
enum stack_searching {
	SEARCH_FREELY,
	SEARCH_WARILY, /* the return address may have been passed over already, as one into freed code is */
	SEARCH_NEVER,
};

struct bare_step {
	struct code_reader *reader;
	struct memory *memory;
	const struct module *module;
	uint32_t epoch;
	bool last_try; /* no more registers are to be had; otherwise a missing one gives STEP_NO_REGISTER */
	enum stack_searching search;

	bool guessed;
	bool by_record;        /* by a frame record alone, which on aarch64 gives only a floor for sp */
	bool by_frame_pointer; /* that, or the code finds its frame through the frame pointer */
	bool nothing_above;    /* after a failure: the stack holds no likely return address */
};

/* Any address on the stack may be looked into, so the space must be safe against unloading. */
enum step step_by_code(struct bare_step *step, struct registers *registers);

/* Takes a step again that was taken with fewer registers. */
enum step step_by_code_again(struct bare_step *step, struct registers *registers);

#endif
