/* Knows a Go program by its build id's note or, as that can be left out, by an export of cgo's. */
#include "lifecycle/runtime.h"

#include <string.h>
#include <sys/auxv.h>

#include "common/base/dynamic.h"
#include "common/base/process.h"

static bool has_go_note(const char *at, const Elf64_Phdr *segment)
{
	size_t align = segment->p_align == 8 ? 8 : 4;

	for (size_t done = 0; done + sizeof(Elf64_Nhdr) + 4 <= segment->p_memsz;) {
		const Elf64_Nhdr *note = (const void *)(at + done);

		if (note->n_namesz == 4 && memcmp(note + 1, "Go\0", 4) == 0)
			return true;
		done += round_up(sizeof *note + note->n_namesz, align) +
		        round_up((size_t)note->n_descsz, align);
	}
	return false;
}

/* Tools that rewrite programs can leave a note's header pointing nowhere. */
static bool is_loaded(const Elf64_Phdr *note, const Elf64_Phdr *headers, size_t count)
{
	for (const Elf64_Phdr *load = headers; load < headers + count; load++)
		if (load->p_type == PT_LOAD && load->p_flags & PF_R && note->p_vaddr >= load->p_vaddr &&
		    note->p_vaddr + note->p_memsz <= load->p_vaddr + load->p_filesz)
			return true;
	return false;
}

bool runtime_exits_unseen(void)
{
	const struct link_map *program = _r_debug.r_map;
	const Elf64_Phdr *headers = (const void *)process.program_headers;
	size_t count = getauxval(AT_PHNUM);

	/* Where the loader is run as a command, the headers may be its own. */
	if (!getauxval(AT_BASE))
		count = 0;
	for (const Elf64_Phdr *segment = headers; segment < headers + count; segment++)
		if (segment->p_type == PT_NOTE && is_loaded(segment, headers, count) &&
		    has_go_note((const char *)(program->l_addr + segment->p_vaddr), segment))
			return true;

	struct dynamic object = dynamic_open(program->l_addr, program->l_ld);
	return dynamic_find(&object, "_cgo_topofstack") != NULL;
}
