/* Any bytes, as a dump, through the reader, the profile and the commands' own views. */
#include "commands/commands.h"
#include "dump/dump.h"
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* No mutation would get past the checksums by itself. */
static void mend_checksums(uint8_t *bytes, size_t size)
{
	struct selfprof_dump_header header;
	struct selfprof_dump_chunk chunk;

	if (size < sizeof(header))
		return;
	memcpy(&header, bytes, sizeof(header));
	header.checksum = selfprof_dump_checksum(SELFPROF_CHECKSUM_START, bytes,
	                                         offsetof(struct selfprof_dump_header, checksum));
	memcpy(bytes, &header, sizeof(header));
	for (size_t at = header.header_size; at + sizeof(chunk) <= size;
	     at += MAX(chunk.size, sizeof(chunk))) {
		memcpy(&chunk, bytes + at, sizeof(chunk));
		if (chunk.used > size - at - sizeof(chunk))
			return;
		chunk.checksum = selfprof_dump_checksum(SELFPROF_CHECKSUM_START, bytes + at + sizeof(chunk),
		                                        chunk.used);
		memcpy(bytes + at, &chunk, sizeof(chunk));
	}
}

/* Modules are looked for in a folder that has none, so that no input reaches this machine's files. */
static void run(int (*command)(int, char **), const char *options, int fd)
{
	g_autofree char *line =
		g_strdup_printf("fuzz --salvage --symfs /proc/self/fdinfo /proc/self/fd/%d %s", fd, options);
	g_auto(GStrv) words = g_strsplit(g_strchomp(line), " ", -1);

	command(g_strv_length(words), words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static int fd = -1;
	uint8_t *bytes = memcpy(g_malloc(size + 1), data, size);

	if (fd < 0) {
		fd = memfd_create("dump", 0);
		stdout = stderr = fopen("/dev/null", "w");
		unsetenv("DEBUGINFOD_URLS");
	}
	mend_checksums(bytes, size);
	if (ftruncate(fd, 0) || pwrite(fd, bytes, size, 0) != (ssize_t)size)
		abort();
	g_free(bytes);
	run(report_command, "", fd);
	switch (size % 4) {
	case 0:
		run(report_command, "--top-down --bottom-up --threads --processes --spread --sort total", fd);
		break;
	case 1:
		run(report_command, "--by thread,label,time,state,module --time 1ms..1s --ignore x", fd);
		break;
	case 2:
		run(export_command, "--format json", fd);
		break;
	default:
		run(export_command, "--format folded", fd);
		run(info_command, "", fd);
	}
	return 0;
}
