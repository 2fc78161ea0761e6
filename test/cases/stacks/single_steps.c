/* A preloaded referee for programs of one thread, on x86-64. In bursts it runs the program an instruction at
 * a time, keeps its own list of the calls in progress, and holds walks against that list. A burst starts from
 * libgcc's account of the stack, and only where that is whole. It decodes no instruction.
 *
 * After STEPS steps in bursts of BURST, it writes ./verdict and ends the program. With BLIND set, walks are
 * made in an address space whose modules have no unwind data, but for the program's entry point. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <unistd.h>
#include <unwind.h>

#include "common/base/process.h"
#include "common/unwind/loaded.h"

#include "common/unwind/tables.h"
#include "common/unwind/walk.h"

#define DEPTH 1024
#define TRAP_FLAG 0x100
#define WALK_EVERY 5
#define ENTRY_BYTES 48

extern void *__libc_stack_end;

static struct traced_call {
	uintptr_t slot, return_address;
} calls[DEPTH]; /* outermost first */
static unsigned depth;
static uintptr_t last_pc, last_sp;
static unsigned long steps_left, burst, burst_left;
static unsigned long walks, whole, recovered, guessed, wrong;
static FILE *verdict;
static struct address_space blind;

static bool is_entry(uintptr_t address)
{
	return address - getauxval(AT_ENTRY) < ENTRY_BYTES;
}

static unsigned find_blind_module(const struct address_space *space, uintptr_t address)
{
	static const struct other_tables none;
	unsigned real = modules_find(address), index = real ? 2 * real + is_entry(address) : 0;

	if (index && !space->modules[index].id) {
		space->modules[index] = modules[real];
		space->modules[index].other_tables = &none;
		space->modules[index].eh_frame.count *= is_entry(address);
	}
	return index;
}

static bool blind_still_holds(const struct address_space *space, unsigned index, uintptr_t address)
{
	return find_blind_module(space, address) == index;
}

static void describe(const char *what, const struct walk *walk, unsigned right)
{
	walk_frame last = walk->frames[right - 1];
	const struct module *module = &(blind.copy ? blind.modules : modules)[walk_frame_module(last)];

	fprintf(verdict, "%s after %s+%#lx\n", what, module->path ? module->path : "",
	        walk_frame_address(last) - module->bias);
}

static void judge(const ucontext_t *context)
{
	static struct trail trail;
	static walk_frame frames[DEPTH];
	static uintptr_t stack_pointers[DEPTH];
	struct walk walk = {.space = blind.copy ? &blind : NULL,
	                    .stack = {(uintptr_t)__libc_stack_end - (64 << 20), (uintptr_t)__libc_stack_end},
	                    .frames = frames,
	                    .stack_pointers = stack_pointers,
	                    .capacity = DEPTH,
	                    .trail = &trail};
	struct registers registers;
	unsigned right = 1;

	registers_from_context(&registers, context);
	walk_stack(&walk, &registers);
	while (right < walk.count && right <= depth &&
	       walk_frame_address(frames[right]) + 1 == calls[depth - right].return_address &&
	       stack_pointers[right] == calls[depth - right].slot + 8)
		right++;
	bool says_whole = walk.end == SELFPROF_WALK_WHOLE;
	bool is_wrong = right < walk.count || (says_whole && right <= depth);

	walks++;
	guessed += walk.guessed;
	wrong += is_wrong && !walk.guessed;
	whole += says_whole && !is_wrong && !walk.guessed;
	recovered += walk.recovered;
	if (walk.count && (walk.guessed || is_wrong || !says_whole))
		describe(walk.guessed ? "guessed" : is_wrong ? "wrong" : "incomplete", &walk, right);
}

static void start_burst_soon(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 500}, NULL);
}

__attribute__((destructor)) static void end(void)
{
	signal(SIGALRM, SIG_IGN);
	burst_left = steps_left = 0;
	fprintf(verdict, "%lu %lu %lu %lu %lu\n", walks, whole, recovered, guessed, wrong);
	fflush(verdict);
}

/* A call is a step that pushes the address just past itself, and goes elsewhere. */
static void on_step(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	uintptr_t pc = registers[REG_RIP], sp = registers[REG_RSP], top = *(uintptr_t *)sp;

	(void)signal, (void)info;
	if (!burst_left) {
		registers[REG_EFL] &= ~TRAP_FLAG;
		return;
	}
	while (depth && calls[depth - 1].slot < sp)
		depth--;
	if (sp == last_sp - 8 && top - last_pc - 2 < 14 && (pc - last_pc > 15 || pc > top) && depth < DEPTH)
		calls[depth++] = (struct traced_call){sp, top};
	bool moved = pc != last_pc; /* a string instruction traps at each repeat */
	last_pc = pc;
	last_sp = sp;
	if (moved && steps_left % WALK_EVERY == 0)
		judge(context);
	if (!--steps_left) {
		end();
		_exit(0);
	}
	if (!--burst_left)
		start_burst_soon();
}

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *frame, void *outside_handler)
{
	int interrupted = 0;
	uintptr_t pc = _Unwind_GetIPInfo(frame, &interrupted);

	if (*(bool *)outside_handler && pc && depth < DEPTH)
		calls[depth++] = (struct traced_call){_Unwind_GetCFA(frame) - 8, pc};
	*(bool *)outside_handler |= interrupted;
	return _URC_NO_REASON;
}

static void on_timer(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	bool outside_handler = false;

	(void)signal, (void)info;
	depth = 0;
	_Unwind_Backtrace(take_frame, &outside_handler);
	if (!depth || !is_entry(calls[depth - 1].return_address)) {
		setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50}, NULL);
		return;
	}
	for (unsigned i = 0; i < depth / 2; i++) {
		struct traced_call inner = calls[i];

		calls[i] = calls[depth - 1 - i];
		calls[depth - 1 - i] = inner;
	}
	last_pc = registers[REG_RIP];
	last_sp = registers[REG_RSP];
	burst_left = burst;
	registers[REG_EFL] |= TRAP_FLAG;
}

static unsigned long setting(const char *name)
{
	const char *text = getenv(name);

	return text ? strtoul(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void begin(void)
{
	/* On a stack of its own, so that old return addresses stay where the program left them. */
	static char stack[1 << 18], buffer[BUFSIZ];
	struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
	bool ignored = false;

	process_init();
	loaded_init(false);
	steps_left = setting("STEPS");
	burst = setting("BURST");
	if (setting("BLIND")) {
		blind = own_space;
		blind.find_module = find_blind_module;
		blind.still_holds = blind_still_holds;
		blind.modules = calloc(MODULE_SLOTS, sizeof *blind.modules);
	}
	if (!(verdict = fopen("verdict", "w")))
		abort();
	setvbuf(verdict, buffer, _IOFBF, sizeof buffer);
	_Unwind_Backtrace(take_frame, &ignored); /* its first use takes a lock */
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
	sigfillset(&action.sa_mask);
	sigaction(SIGTRAP, &action, NULL);
	action.sa_sigaction = on_timer;
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
}
