/* A file is believed if it has the mapping's inode number. The device's is no help under overlayfs or btrfs.
 */
#include "outside/held_files.h"
#include "base/containers.h"
#include "outside/proc_files.h"
#include <inttypes.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define MOST_COPIED (512 << 20)

/* From "INODE SIZE TIME PATH". */
static GHashTable *files;
static GHashTable *first_mounts; /* their ids */
static uint64_t copied_size;

/* A file that is cut short, as a build may do, reads as zeros from there on. */
static void patch_hole(int number, siginfo_t *info, void *context)
{
	uintptr_t page = (uintptr_t)info->si_addr & -process.page_size;
	GHashTableIter all;
	struct held_file *file;

	(void)context;
	g_hash_table_iter_init(&all, files);
	while (info->si_code == BUS_ADRERR && g_hash_table_iter_next(&all, NULL, (void **)&file))
		if (file && page - (uintptr_t)file->bytes < file->size &&
		    sys_map((void *)page, process.page_size, PROT_READ | PROT_WRITE,
		            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0))
			return;
	signal(number, SIG_DFL);
	raise(number);
}

void held_files_begin(void)
{
	g_autofree char *mounts = proc_read(getpid(), NULL, "mountinfo");
	sigset_t fault;

	files = g_hash_table_new(g_str_hash, g_str_equal);
	first_mounts = g_hash_table_new(NULL, NULL);
	for (char *rest = mounts, *line; (line = strsep(&rest, "\n"));)
		g_hash_table_add(first_mounts, GUINT_TO_POINTER(g_ascii_strtoull(line, NULL, 10)));
	sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = patch_hole, .sa_flags = SA_SIGINFO}, NULL);
	sigemptyset(&fault);
	sigaddset(&fault, SIGBUS);
	sigprocmask(SIG_UNBLOCK, &fault, NULL);
}

/* A job must be able to unmount what it has mounted, so a file there is held as a copy. Takes `fd`. */
static int let_go_of_mount(int fd, const struct stat *status)
{
	g_autofree char *info = proc_read(getpid(), NULL, "fdinfo/%d", fd);
	const char *id = info ? strstr(info, "mnt_id:") : NULL;
	off_t done = 0;
	int copy;

	if (!id ||
	    g_hash_table_contains(first_mounts,
	                          GUINT_TO_POINTER(g_ascii_strtoull(id + strlen("mnt_id:"), NULL, 10))) ||
	    copied_size + status->st_size > MOST_COPIED || (copy = memfd_create("module", MFD_CLOEXEC)) < 0)
		return fd;
	while (done < status->st_size && sendfile(copy, fd, &done, status->st_size - done) > 0) {
	}
	bool is_whole = done == status->st_size &&
	                !futimens(copy, (struct timespec[]){status->st_atim, status->st_mtim});
	copied_size += done;
	close(is_whole ? fd : copy);
	return is_whole ? copy : fd;
}

static bool is_program(Elf *elf, const GElf_Ehdr *header, const GElf_Phdr *dynamic)
{
	Elf_Data *data =
		dynamic ? elf_getdata_rawchunk(elf, (int64_t)dynamic->p_offset, dynamic->p_filesz, ELF_T_DYN)
			: NULL;
	bool has_soname = false;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
		if (entry.d_tag == DT_DEBUG || (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE))
			return true;
		has_soname |= entry.d_tag == DT_SONAME;
	}
	return header->e_type == ET_EXEC && !has_soname;
}

static struct held_file *describe(struct elf_file *elf, const char *own_path, const char *path)
{
	struct held_file *file;
	GElf_Phdr segment, dynamic = {0};
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf->elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64) {
		elf_file_close(elf);
		return NULL;
	}
	file = g_new0(struct held_file, 1);
	file->elf = elf;
	file->bytes = (const uint8_t *)elf_rawfile(elf->elf, &file->size);
	file->own_path = g_intern_string(own_path);
	for (int i = 0; gelf_getphdr(elf->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_offset <= file->size &&
		    segment.p_filesz <= file->size - segment.p_offset)
			ARRAY_ADD(file->loads, file->load_count, segment);
		dynamic = segment.p_type == PT_DYNAMIC ? segment : dynamic;
	}
	file->is_program = is_program(elf->elf, &header, dynamic.p_filesz ? &dynamic : NULL);
	/* musl's libc is its loader. */
	file->is_loader = strstr(path, "/ld-") || strstr(path, "musl/libc.so");
	return file;
}

static const struct held_file *hold(const char *candidate, const char *path, uint64_t inode)
{
	g_autofree char *key = NULL, *own_path = NULL;
	struct held_file *file;
	struct stat status;
	int fd;

	if (stat(candidate, &status) || status.st_ino != inode)
		return NULL;
	key = g_strdup_printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %s", inode, file_stamp_of(&status).size,
	                      file_stamp_of(&status).mtime_ns, path);
	if ((file = g_hash_table_lookup(files, key)) || (fd = regular_file_open(candidate, &status)) < 0)
		return file;
	fd = let_go_of_mount(fd, &status);
	own_path = g_strdup_printf("/proc/self/fd/%d", fd);
	file = status.st_ino == inode ? describe(elf_file_open(own_path), own_path, path) : NULL;
	if (file)
		g_hash_table_insert(files, g_steal_pointer(&key), file);
	else
		close(fd);
	return file;
}

const struct held_file *held_file_find(pid_t pid, const char *root, const char *path, uint64_t inode,
                                       uint64_t start, uint64_t end)
{
	char *candidates[] = {g_strdup_printf("/proc/%d/root%s", pid, path), g_strconcat(root, path, NULL),
	                      g_strdup(path), g_strdup_printf("/proc/%d/exe", pid),
	                      g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end)};
	const struct held_file *file = NULL;

	/* The kernel gives all of its 64-bit processes the same. */
	if (!strcmp(path, "[vdso]") && !(file = g_hash_table_lookup(files, path)))
		g_hash_table_insert(files, "[vdso]",
		                    (void *)(file = describe(elf_file_open_vdso(), path, path)));
	for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
		file = file ? file : hold(candidates[i], path, inode);
		g_free(candidates[i]);
	}
	return file;
}

const uint8_t *held_file_bytes(const struct held_file *file, uint64_t address, size_t size, bool *writable)
{
	for (const GElf_Phdr *load = file->loads; load < file->loads + file->load_count; load++) {
		/* A mapping is of whole pages, so it takes in some of the file on either side. */
		uint64_t before = MIN(load->p_vaddr % process.page_size, load->p_offset);
		uint64_t at = address - (load->p_vaddr - before), offset = load->p_offset - before;
		uint64_t length =
			MIN(round_up(before + load->p_filesz, process.page_size), file->size - offset);

		*writable = load->p_flags & PF_W;
		if (at < length && size <= length - at)
			return file->bytes + offset + at;
	}
	return NULL;
}
