/* Reads a program's first line or ELF headers, and its privileges. */
#include "commands/program.h"
#include "common/base/arch.h"
#include <fcntl.h>
#include <gelf.h>
#include <glib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel's own limits on scripts. */
enum { FIRST_LINE = 256, MOST_INTERPRETERS = 4 };

static const char *machine_name(unsigned machine)
{
	static const struct {
		unsigned machine;
		const char *name;
	} names[] = {{EM_X86_64, "x86-64"}, {EM_386, "x86"},      {EM_AARCH64, "AArch64"},
	             {EM_ARM, "Arm"},       {EM_RISCV, "RISC-V"}, {EM_PPC64, "PowerPC"},
	             {EM_S390, "s390"},     {EM_MIPS, "MIPS"}};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (names[i].machine == machine)
			return names[i].name;
	return "unknown";
}

/* What would put the loader in secure-execution mode for this user, or NULL. */
static const char *privilege_of(const char *path)
{
	struct statvfs disk;
	struct stat status;

	if (stat(path, &status) || (!statvfs(path, &disk) && disk.f_flag & ST_NOSUID) ||
	    prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
		return NULL;
	if (status.st_mode & S_ISUID && status.st_uid != getuid())
		return "is setuid";
	if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid())
		return "is setgid";
	return getuid() && getxattr(path, "security.capability", NULL, 0) > 0 ? "has file capabilities"
	                                                                      : NULL;
}

static char *loader_of(Elf *elf, int fd)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		char path[PATH_MAX] = "";

		if (segment.p_type == PT_INTERP &&
		    pread(fd, path, sizeof(path) - 1, (off_t)segment.p_offset) > 0)
			return g_strdup(path);
	}
	return NULL;
}

/* Go's position-independent programs have a loader only to relocate them. */
static bool needs_libraries(Elf *elf)
{
	GElf_Phdr segment;
	GElf_Dyn entry;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		Elf_Data *data = segment.p_type == PT_DYNAMIC
		                         ? elf_getdata_rawchunk(elf, (int64_t)segment.p_offset,
		                                                segment.p_filesz, ELF_T_DYN)
		                         : NULL;

		for (int k = 0; data && gelf_getdyn(data, k, &entry); k++)
			if (entry.d_tag == DT_NEEDED)
				return true;
	}
	return false;
}

static void inspect_binary(struct program *program, int fd, const char *path, const char *subject)
{
	Elf *elf = elf_version(EV_CURRENT) == EV_NONE ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	g_autofree char *loader = elf ? loader_of(elf, fd) : NULL, *name = g_path_get_basename(path);
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf, &header) || (header.e_type != ET_EXEC && header.e_type != ET_DYN)) {
		program->start_problem = g_strdup_printf("%s is damaged, or is not a program", subject);
	} else if (header.e_machine != ARCH_MACHINE || header.e_ident[EI_CLASS] != ELFCLASS64) {
		program->start_problem =
			g_strdup_printf("%s is built for another architecture (%s-bit %s, not %s)", subject,
		                        header.e_ident[EI_CLASS] == ELFCLASS64 ? "64" : "32",
		                        machine_name(header.e_machine), machine_name(ARCH_MACHINE));
		program->obstacle = g_strdup_printf(
			"%s, so the library cannot be preloaded into it; build it for this one",
			program->start_problem);
	} else if (!loader) {
		/* The loader itself has none, and does preload into the program that it is given. */
		if (!g_str_has_prefix(name, "ld-") && !g_str_has_prefix(name, "ld.so"))
			program->needs_outside = g_strdup_printf("%s is statically linked", subject);
	} else if (access(loader, F_OK)) {
		program->start_problem =
			g_strdup_printf("%s needs the loader %s, which is missing", subject, loader);
	} else if (strstr(loader, "ld-musl")) {
		program->needs_outside = g_strdup_printf("%s uses musl", subject);
		program->refuses_library = true;
	} else if (!needs_libraries(elf)) {
		program->needs_outside = g_strdup_printf("%s does without libc", subject);
	}
	elf_end(elf);
}

static char *describe_interpreter(struct program *program, char *first_line, const char *script)
{
	char *interpreter = first_line + 2 + strspn(first_line + 2, " \t");

	interpreter[strcspn(interpreter, " \t\n")] = '\0';
	if (!*interpreter)
		return NULL;
	if (!access(interpreter, F_OK))
		return g_strdup(interpreter);
	program->start_problem =
		g_str_has_suffix(interpreter, "\r")
			? g_strdup_printf(
				  "the first line of %s ends in a carriage return; give it Unix line ends",
				  script)
			: g_strdup_printf("the interpreter of %s, %s, is missing", script, interpreter);
	return NULL;
}

/* Returns the file's interpreter, if it is a script. */
static char *inspect_file(struct program *program, const char *path, const char *subject)
{
	int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	const char *privilege = privilege_of(path);
	char start[FIRST_LINE + 1] = "";

	if (fd >= 0 && read(fd, start, FIRST_LINE) >= SELFMAG && !memcmp(start, ELFMAG, SELFMAG)) {
		program->binary = true;
		inspect_binary(program, fd, path, subject);
	}
	if (fd >= 0)
		close(fd);
	if (g_str_has_prefix(start, "#!"))
		return describe_interpreter(program, start, path);
	if (privilege)
		g_clear_pointer(&program->needs_outside, g_free);
	if (privilege && !program->obstacle)
		program->obstacle = g_strdup_printf(
			"%s %s, so the loader will not preload the library into it; profile a plain copy, run by a user who has those rights",
			subject, privilege);
	return NULL;
}

/* As a shell does: the first file that can be run, or else the first that is there. */
static char *search_path(const char *command)
{
	g_auto(GStrv) folders = g_strsplit(g_getenv("PATH") ? g_getenv("PATH") : "/bin:/usr/bin", ":", -1);
	g_autofree char *present = NULL;

	for (char **folder = folders; *folder; folder++) {
		g_autofree char *path = g_build_filename(**folder ? *folder : ".", command, NULL);

		if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
			continue;
		if (!access(path, X_OK))
			return g_steal_pointer(&path);
		if (!present)
			present = g_steal_pointer(&path);
	}
	return g_steal_pointer(&present);
}

void program_inspect(struct program *program, const char *command)
{
	g_autofree char *path = strchr(command, '/') ? g_strdup(command) : search_path(command);

	*program = (struct program){.path = g_strdup(path)};
	if (path && g_file_test(path, G_FILE_TEST_IS_DIR))
		program->start_problem = g_strdup("it is a folder");
	else if (!path && g_file_test(command, G_FILE_TEST_IS_REGULAR))
		program->start_problem = g_strdup_printf("it is not on PATH; try ./%s", command);
	for (int depth = 0; path && depth <= MOST_INTERPRETERS; depth++) {
		g_autofree char *subject =
			depth ? g_strdup_printf("%s, the interpreter of %s,", path, command)
			      : g_strdup(command);
		char *interpreter = inspect_file(program, path, subject);

		g_free(path);
		path = interpreter;
	}
}

void program_clear(struct program *program)
{
	g_free(program->path);
	g_free(program->obstacle);
	g_free(program->needs_outside);
	g_free(program->start_problem);
}
