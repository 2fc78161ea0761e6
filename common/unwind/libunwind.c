/* Drives a private copy of libunwind through its remote interface, a frame at a time. Its local
 * unwinder is no use in a handler: it takes the loader's lock and keeps a pipe open. */
#include "common/unwind/libunwind.h"

#include <errno.h>
#include <libunwind.h>
#include <limits.h>

#include "common/base/lock.h"
#include "common/base/text.h"
#include "common/unwind/libunwind_imports.h"
#include "common/unwind/private_copy.h"
#include "common/unwind/tables.h"

#ifndef LIBUNWIND_DIR
#define LIBUNWIND_DIR "/usr/lib"
#endif
#define FILE_NAME "libunwind-" ARCH_NAME ".so.8"
#define SYMBOL(name) "_U" ARCH_NAME "_" name

static struct lock inside;
static enum { UNTRIED, READY, MISSING } state;
static struct private_copy copy;
static unw_addr_space_t space;
static struct {
	__typeof__(unw_init_remote) *init_remote;
	__typeof__(unw_step) *step;
	__typeof__(unw_get_reg) *get_reg;
	int (*search_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);
} api;

struct question {
	const struct registers *registers;
	const struct module *module;
	struct memory *memory;
	const struct cfi_toggles *toggles;
	bool covered; /* the frame has unwind data; without it libunwind would guess */
	enum step failure;
};

static int find_proc_info(unw_addr_space_t in, unw_word_t address, unw_proc_info_t *info, int need_rules,
                          void *context)
{
	struct question *question = context;
	const struct module *module = question->module;
	const struct eh_frame *entries = tables_eh_frame(module);
	unw_dyn_info_t table = {
		.start_ip = module->start,
		.end_ip = module->end,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = {.segbase = entries->code_base,
	                  .table_data = entries->index,
	                  .table_len = entries->count},
	};

	if (address < module->start || address >= module->end)
		return -UNW_ENOINFO;
	int result = api.search_table(in, address, &table, info, need_rules, context);
	question->covered |= result >= 0;
	return result;
}

static void put_unwind_info(unw_addr_space_t in, unw_proc_info_t *info, void *context)
{
	(void)in, (void)info, (void)context;
}

static int no_dynamic_info(unw_addr_space_t in, unw_word_t *list, void *context)
{
	(void)in, (void)list, (void)context;
	return -UNW_ENOINFO;
}

/* Up to 1.6, libunwind takes the toggle for SPARC's instruction of the same number, and then misplaces
 * every register from x16 up. It is shown a DW_CFA_nop instead. */
static uint64_t without_toggles(const struct cfi_toggles *toggles, uintptr_t address, uint64_t word)
{
	for (size_t i = 0; i < toggles->count; i++)
		if (toggles->at[i] - address < sizeof word)
			word &= ~(0xffUL << 8 * (toggles->at[i] - address));
	return word;
}

static int access_mem(unw_addr_space_t in, unw_word_t address, unw_word_t *value, int write, void *context)
{
	struct question *question = context;
	const struct eh_frame *table = tables_eh_frame(question->module);

	(void)in;
	if (write)
		return -UNW_EINVAL;
	if (address >= table->start && address < table->end && address + sizeof *value <= table->end) {
		if (!space_read_table(question->memory->space, value, address, sizeof *value))
			return -UNW_EINVAL;
		*value = without_toggles(question->toggles, address, *value);
	} else if (table->has_own_index && address - table->index < table->count * sizeof *value) {
		*value = *(const memory_any_word *)address;
	} else if (!memory_word(question->memory, address, value)) {
		return -UNW_EINVAL;
	}
	return 0;
}

static int access_reg(unw_addr_space_t in, unw_regnum_t number, unw_word_t *value, int write, void *context)
{
	struct question *question = context;

	(void)in;
	if (write)
		return -UNW_EREADONLYREG;
	if (number == ARCH_LIBUNWIND_PC) {
		*value = registers_address(question->registers);
		return 0;
	}
	if (number < 0 || number >= ARCH_REGISTERS || !registers_know(question->registers, number)) {
		question->failure = STEP_NO_REGISTER;
		return -UNW_EBADREG;
	}
	*value = question->registers->value[number];
	return 0;
}

static int access_fpreg(unw_addr_space_t in, unw_regnum_t number, unw_fpreg_t *value, int write,
                        void *context)
{
	(void)in, (void)number, (void)value, (void)write, (void)context;
	return -UNW_EBADREG;
}

static int open_beside(const char *neighbour)
{
	char path[PATH_MAX];

	text_format(path, sizeof path, "%.*s" FILE_NAME, (int)(text_base_name(neighbour) - neighbour),
	            neighbour);
	return path[0] == '/' ? private_copy_open(&copy, path, libunwind_import) : -ENOENT;
}

/* Looks beside this library, where the build found it, and where distributions put it. */
static int open_copy(void)
{
	const char *const folders[] = {
		dynamic_self()->l_name, LIBUNWIND_DIR "/", "/usr/lib/" ARCH_NAME "-linux-gnu/",
		"/usr/lib64/",          "/usr/lib/",       "/usr/local/lib/"};
	int result = -ENOENT;

	for (size_t i = 0; i < COUNT_OF(folders) && result < 0 && result != -EMFILE; i++)
		result = open_beside(folders[i]);
	return result;
}

static void load(void)
{
	unw_accessors_t accessors = {
		.find_proc_info = find_proc_info,
		.put_unwind_info = put_unwind_info,
		.get_dyn_info_list_addr = no_dynamic_info,
		.access_mem = access_mem,
		.access_reg = access_reg,
		.access_fpreg = access_fpreg,
	};
	int result = open_copy();

	state = result == -EMFILE ? UNTRIED : MISSING;
	if (result < 0)
		return;
	__typeof__(unw_create_addr_space) *create = dynamic_find(&copy.symbols, SYMBOL("create_addr_space"));
	api.init_remote = dynamic_find(&copy.symbols, SYMBOL("init_remote"));
	api.step = dynamic_find(&copy.symbols, SYMBOL("step"));
	api.get_reg = dynamic_find(&copy.symbols, SYMBOL("get_reg"));
	api.search_table = dynamic_find(&copy.symbols, SYMBOL("dwarf_search_unwind_table"));
	/* A new address space caches nothing, so nothing in it outlives a dlclose. */
	if (create && api.init_remote && api.step && api.get_reg && api.search_table &&
	    (space = create(&accessors, 0)))
		state = READY;
}

static enum step ask(struct question *question, struct registers *caller)
{
	unw_cursor_t cursor;

	if (state == UNTRIED)
		load();
	if (state != READY || api.init_remote(&cursor, space, question) < 0)
		return STEP_TOO_HARD;
	int result = api.step(&cursor);
	if (!question->covered)
		return STEP_NO_RULE;
	if (result < 0)
		return question->failure;
	if (result == 0 || api.get_reg(&cursor, UNW_REG_IP, &caller->pc) < 0 || !caller->pc)
		return STEP_OUTERMOST;
	for (int i = 0; i < ARCH_REGISTERS; i++)
		if ((caller->interrupted || i != ARCH_RA) && api.get_reg(&cursor, i, &caller->value[i]) == 0)
			caller->known |= 1u << i;
	caller->pc = arch_strip_return_address(caller->pc);
	return registers_know(caller, ARCH_SP) ? STEP_DONE : STEP_NO_REGISTER;
}

/* Kept apart from its callers, whose variables would not survive the jump. */
__attribute__((noinline)) static enum step ask_guarded(struct question *question, struct registers *caller)
{
	if (__builtin_setjmp(libunwind_escape)) {
		state = MISSING;
		return STEP_TOO_HARD;
	}
	return ask(question, caller);
}

enum step step_by_libunwind(struct registers *registers, const struct module *module, struct memory *memory)
{
	struct cfi cfi = {0};
	struct question question = {registers, module, memory, &cfi.toggles, false, STEP_BAD_MEMORY};

	/* libunwind does not say which kind of address it has arrived at. */
	eh_frame_find(memory->space, tables_eh_frame(module), registers_address(registers), &cfi);
	struct registers caller = {.interrupted = cfi.signal_frame};
	if (cfi.toggles.count > COUNT_OF(cfi.toggles.at))
		return STEP_TOO_HARD;

	lock_take(&inside);
	enum step result = ask_guarded(&question, &caller);
	lock_release(&inside);
	if (result == STEP_DONE)
		*registers = caller;
	return result;
}

bool libunwind_load(void)
{
	struct registers nowhere = {.known = ALL_REGISTERS};
	struct memory memory;

	memory_start(&memory, &own_space, (struct stack_range){0}, 0);
	return step_by_libunwind(&nowhere, &modules[0], &memory) != STEP_TOO_HARD;
}

bool libunwind_was_missed(void)
{
	return load_relaxed(state) == MISSING;
}

/* If another thread was inside at the fork, the copy may be in any state: the child loads its own. */
void libunwind_after_fork(void)
{
	if (!inside.state)
		return;
	private_copy_close(&copy);
	libunwind_imports_reset();
	state = UNTRIED;
	inside = (struct lock){0};
}
