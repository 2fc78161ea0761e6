/* A static program ignores LD_PRELOAD. musl's loader obeys it, and gives up when it meets glibc's symbols. */
#include "lifecycle/successor.h"

#include <elf.h>

#include "capture/profiler.h"
#include "capture/unreached.h"
#include "common/base/descriptors.h"
#include "common/base/lock.h"
#include "common/base/text.h"
#include "lifecycle/run.h"

#define PRELOAD "LD_PRELOAD="
#define HEAD_SIZE 1024
#define LONGEST_ENVIRONMENT (64 << 10) /* words, of the caller's stack */

enum program_kind { PROGRAM_MISSING, PROGRAM_USUAL, PROGRAM_STATIC, PROGRAM_MUSL };

union program_head {
	Elf64_Ehdr elf;
	char bytes[HEAD_SIZE + 1];
};

static enum program_kind kind_of_elf(int fd, union program_head *head, size_t size)
{
	Elf64_Phdr segment;

	for (size_t i = 0, at = head->elf.e_phoff; i < head->elf.e_phnum; i++, at += sizeof segment) {
		if (at > size || size - at < sizeof segment)
			return PROGRAM_USUAL;
		memcpy(&segment, head->bytes + at, sizeof segment);
		if (segment.p_type != PT_INTERP)
			continue;
		if (segment.p_offset + segment.p_filesz > size) {
			if (sys(pread64, fd, head->bytes, HEAD_SIZE, segment.p_offset) <= 0)
				return PROGRAM_USUAL;
			head->bytes[HEAD_SIZE] = '\0';
			segment.p_offset = 0;
		}
		return text_after(text_base_name(head->bytes + least(segment.p_offset, HEAD_SIZE)), "ld-musl")
		               ? PROGRAM_MUSL
		               : PROGRAM_USUAL;
	}
	return PROGRAM_STATIC;
}

/* A script is what its interpreter is. */
static enum program_kind kind_of(const char *path)
{
	union program_head head;

	for (bool is_first = true;; is_first = false) {
		int fd = sys_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
		long size = fd < 0 ? 0 : sys(pread64, fd, head.bytes, HEAD_SIZE, 0);
		enum program_kind kind = size > 0 ? PROGRAM_USUAL : PROGRAM_MISSING;

		head.bytes[size > 0 ? size : 0] = '\0';
		if (size >= (long)sizeof head.elf && memcmp(head.bytes, ELFMAG, SELFMAG) == 0 &&
		    head.elf.e_ident[EI_CLASS] == ELFCLASS64)
			kind = kind_of_elf(fd, &head, size);
		if (fd >= 0)
			sys(close, fd);
		if (!is_first || !text_after(head.bytes, "#!"))
			return kind;

		char *end = head.bytes + 2;
		while (*end == ' ' || *end == '\t')
			end++;
		for (path = end; (unsigned char)*end > ' ';)
			end++;
		*end = '\0';
	}
}

static enum program_kind kind_on_path(const char *file)
{
	const char *folders = run_variable("PATH") ? run_variable("PATH") : "/bin:/usr/bin";
	enum program_kind kind = PROGRAM_MISSING;
	char path[512];

	for (const char *end = folders; kind == PROGRAM_MISSING && *end; folders = end + 1) {
		for (end = folders; *end && *end != ':';)
			end++;
		text_format(path, sizeof path, "%.*s%s%s", (int)(end - folders), folders,
		            end > folders ? "/" : "", file);
		kind = kind_of(path);
	}
	return kind;
}

size_t successor_examine(const char *file, bool searched, char *const *environment)
{
	size_t count = 0, text_size = 0;

	if (!file || load_relaxed(profiler.halted) || run.flags & RUN_SANDBOXED)
		return 0;

	signal_mask before = signals_block_all();
	descriptors_visit();
	enum program_kind kind =
		searched && text_base_name(file) == file ? kind_on_path(file) : kind_of(file);
	descriptors_leave();
	signals_restore(before);
	/* The loader has no loader of its own, and does preload into the program that it is given. */
	if (kind >= PROGRAM_STATIC && !text_after(text_base_name(file), "ld-") &&
	    !text_after(text_base_name(file), "ld.so"))
		unreached_add(file);
	for (; kind == PROGRAM_MUSL && environment && environment[count]; count++)
		text_size += text_after(environment[count], PRELOAD) ? strlen(environment[count]) + 2 : 0;
	count += 2 + text_size / sizeof(char *);
	return text_size && count <= LONGEST_ENVIRONMENT ? count : 0;
}

/* Returns the end of what it wrote. */
static char *copy_other_preloads(char *to, const char *list)
{
	for (const char *word = list, *end = list, *name = list;; end++) {
		if (*end == '/')
			name = end + 1;
		if (*end && *end != ':' && *end != ' ')
			continue;
		if (end > word && !text_after(name, "libselfprof"))
			to += text_format(to, end - word + 2, "%.*s:", (int)(end - word), word);
		if (!*end)
			return to;
		word = name = end + 1;
	}
}

char **successor_environment(char *const *environment, char **room)
{
	size_t count = 0, kept = 0;

	while (environment[count])
		count++;
	char *text = (char *)(room + count + 1);
	for (size_t i = 0; i < count; i++) {
		const char *list = text_after(environment[i], PRELOAD);
		char *start = list ? text + text_format(text, sizeof PRELOAD, PRELOAD) : NULL;
		char *end = list ? copy_other_preloads(start, list) : NULL;

		if (!list) {
			room[kept++] = environment[i];
		} else if (end > start) {
			end[-1] = '\0';
			room[kept++] = text;
			text = end;
		}
	}
	room[kept] = NULL;
	return room;
}
