/* A preloaded referee: at each tick of a fast timer it walks the interrupted stack twice, by cached rules and
 * the stepper and by libunwind alone, and at exit it prints how often they differed. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#include "common/base/process.h"
#include "common/unwind/loaded.h"
#include "common/unwind/walk.h"

#define DEPTH 4096

extern void *__libc_stack_end;
static unsigned long walks, frames, whole, different;
static char first_difference[512];

static void describe(const struct walk *ours, const struct walk *theirs)
{
	unsigned same = 0;

	while (same < ours->count && same < theirs->count && ours->frames[same] == theirs->frames[same])
		same++;
	walk_frame last = ours->frames[same ? same - 1 : 0];
	const struct module *module = &modules[walk_frame_module(last)];
	snprintf(first_difference, sizeof first_difference,
	         "after %s+%#lx: %u frames ending %d, libunwind %u ending %d",
	         module->path ? module->path : "", walk_frame_address(last) - module->bias, ours->count,
	         ours->end, theirs->count, theirs->end);
}

/* An exception ends in `mov %rcx, %rsp; pop %rcx; jmp *%rcx`, where the unwind data calls a landing pad the
 * return address. It follows no call, so the library marks the stack incomplete, and libunwind makes up a
 * short one. */
static bool jumps_to_landing_pad(const ucontext_t *context)
{
#ifdef __x86_64__
	const char *pc = (const char *)context->uc_mcontext.gregs[REG_RIP];
	static const char ending[] = "\x48\x89\xcc\x59\xff\xe1";

	return strncmp(pc, ending, 6) == 0 || strncmp(pc, ending + 3, 3) == 0 ||
	       (strncmp(pc, ending + 4, 2) == 0 && pc[-1] == ending[3]);
#else
	(void)context;
	return false;
#endif
}

static void on_tick(int signal, siginfo_t *info, void *context)
{
	static struct trail trail;
	static walk_frame our_frames[DEPTH], their_frames[DEPTH];
	struct stack_range stack = {(uintptr_t)__libc_stack_end - (64 << 20), (uintptr_t)__libc_stack_end};
	struct walk ours = {.mode = UNWIND_AUTO,
	                    .stack = stack,
	                    .frames = our_frames,
	                    .trail = &trail,
	                    .capacity = DEPTH};
	struct walk theirs = {
		.mode = UNWIND_LIBUNWIND, .stack = stack, .frames = their_frames, .capacity = DEPTH};
	struct registers registers;

	(void)signal, (void)info;
	registers_from_context(&registers, context);
	walk_stack(&ours, &registers);
	walk_stack(&theirs, &registers);
	walks++;
	frames += theirs.count;
	whole += theirs.end == SELFPROF_WALK_WHOLE;
	if ((ours.count != theirs.count || ours.end != theirs.end ||
	     memcmp(our_frames, their_frames, ours.count * sizeof *our_frames) != 0) &&
	    !jumps_to_landing_pad(context) && !different++)
		describe(&ours, &theirs);
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL);
}

__attribute__((constructor)) static void begin(void)
{
	struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART};

	process_init();
	loaded_init(false);
	sigfillset(&action.sa_mask);
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL);
}

__attribute__((destructor)) static void end(void)
{
	signal(SIGALRM, SIG_IGN);
	FILE *verdict = fopen("verdict", "w");
	if (!verdict)
		abort();
	fprintf(verdict, "%lu %lu %lu %lu %s\n", walks, frames, whole, different, first_difference);
	fclose(verdict);
}
