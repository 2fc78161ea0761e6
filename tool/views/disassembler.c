/* Decodes instructions with Capstone. Relocating its tables would slow the start of every command,
 * the seal that a profiled program waits for among them, so it is loaded only here. */
#include "views/disassembler.h"

#include "base/cli.h"
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <elf.h>
#include <string.h>

#define LIBRARY "libcapstone.so." G_STRINGIFY(CS_API_MAJOR)
#define CALL(library, function) ((__typeof__(&(function)))dlsym(library, #function))

struct disassembler {
	void *library;
	csh handle;
	cs_insn *decoded;
	__typeof__(&cs_disasm_iter) decode;
};

struct disassembler *disassembler_new(unsigned machine, GError **error)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	bool x86 = machine == EM_X86_64;
	struct disassembler *disassembler;
	csh handle;

	if (!library) {
		cli_set_error(error, "--asm needs " LIBRARY ", which cannot be loaded; install Capstone");
		return NULL;
	}
	if ((!x86 && machine != EM_AARCH64) ||
	    CALL(library, cs_open)(x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, x86 ? CS_MODE_64 : CS_MODE_ARM,
	                           &handle) != CS_ERR_OK) {
		cli_set_error(error, "--asm cannot decode the instructions of ELF machine %u", machine);
		return NULL;
	}
	/* As objdump, perf and gdb show them. */
	if (x86)
		CALL(library, cs_option)(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	disassembler = g_new(struct disassembler, 1);
	*disassembler = (struct disassembler){library, handle, CALL(library, cs_malloc)(handle),
	                                      CALL(library, cs_disasm_iter)};
	return disassembler;
}

void disassembler_free(struct disassembler *disassembler)
{
	if (!disassembler)
		return;
	CALL(disassembler->library, cs_free)(disassembler->decoded, 1);
	CALL(disassembler->library, cs_close)(&disassembler->handle);
	g_free(disassembler);
}

static uint64_t target_of(const cs_insn *decoded)
{
	const char *name = decoded->mnemonic, *operand = decoded->op_str + (decoded->op_str[0] == '#');
	bool branches = name[0] == 'j' || g_str_has_prefix(name, "call") || g_str_has_prefix(name, "b.") ||
	                strcmp(name, "b") == 0 || strcmp(name, "bl") == 0;

	return branches && g_str_has_prefix(operand, "0x") ? g_ascii_strtoull(operand, NULL, 16) : 0;
}

bool disassemble(struct disassembler *disassembler, const uint8_t *code, size_t size, uint64_t address,
                 struct listed_instruction *instruction)
{
	const cs_insn *decoded = disassembler->decoded;

	if (!disassembler->decode(disassembler->handle, &code, &size, &address, disassembler->decoded))
		return false;
	instruction->size = decoded->size;
	instruction->target = target_of(decoded);
	g_snprintf(instruction->text, sizeof(instruction->text), "%-7s %s", decoded->mnemonic,
	           decoded->op_str);
	g_strchomp(instruction->text);
	return true;
}
