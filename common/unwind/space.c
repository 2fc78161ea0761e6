/* The process's own address space. */
#include "common/unwind/space.h"

#include "common/unwind/generated_code.h"
#include "common/unwind/memory.h"
#include "common/unwind/row_cache.h"
#include "common/unwind/rules.h"

BULKY static struct row_cache own_rows;

static unsigned find_module(const struct address_space *space, uintptr_t address)
{
	return space->plain_tables ? modules_find(address) : modules_find_while_unloading(address);
}

static bool still_holds(const struct address_space *space, unsigned index, uintptr_t address)
{
	return space->plain_tables ? modules_still_hold(index, address)
	                           : find_module(space, address) == index;
}

static enum code_answer is_code(const struct address_space *space, uintptr_t address, bool may_ask)
{
	(void)space;
	return generated_code_holds(address, may_ask);
}

#define OWN_PARTS \
	own_memory_copy, find_module, still_holds, is_code, modules, &modules_epoch, rule_cache, &own_rows

const struct address_space own_space = {OWN_PARTS, true};
const struct address_space own_space_unloading = {OWN_PARTS, false};
