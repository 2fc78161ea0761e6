/* Turns a dump's (module, offset) pairs into functions, inlined frames and source lines.
 *
 *   symbols_new -> symbols_dump_open -> symbols_module -> symbols_lookup ... -> symbols_dump_close
 *
 * Modules with one identity share one opened file and one set of answers, however many dumps name
 * them. Nothing here fails: what cannot be named gets its address for a name, and a warning.
 * Locations and their strings last until symbols_free. Equal strings are one pointer. Strings are
 * bytes from the profiled program, in no particular encoding. Not thread-safe.
 */
#ifndef SELFPROF_SYMBOLS_H
#define SELFPROF_SYMBOLS_H

#include <selfprof/dump.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbols;
struct symbols_dump;
struct symbols_module;

struct symbols_options {
	const char *symfs; /* a folder that holds the profiled machine's files at their paths, or NULL */
	bool names_only;   /* symbol tables, seals and perf maps only: no DWARF and no network */
};

/* Only `seal` is borrowed, until symbols_dump_close; the rest is copied. */
struct symbols_dump_info {
	const struct selfprof_dump_header *header; /* for its pid, times and machine */
	const char *path;                          /* of the dump, for warnings */
	const char *host;                          /* from the PROCESS record, or NULL */
	uint32_t uid;                              /* likewise */
	const void *seal;                          /* the bytes at header.seal_offset, unchecked, or NULL */
	size_t seal_size;
	bool live;              /* the process may still be running */
	const char *executable; /* from the PROCESS record, or NULL */
	const char *directory;  /* where the process started, or NULL */
	const char *jitdump;    /* the path of the jitdump file that it mapped, or NULL */
};

/* A MODULE record. All of it is copied. */
struct symbols_module_info {
	const char *path;
	const uint8_t *build_id;
	size_t build_id_size;
	uint64_t file_size; /* these two identify a file that has no build id */
	uint64_t mtime_ns;
};

struct symbols_frame {
	const char *function;  /* for people: demangled, without parameters or a clone's suffix; never NULL */
	const char *linkage;   /* as the linker spells it; `function` where that is not known */
	const char *file;      /* where this frame is executing, or NULL */
	uint32_t line;         /* 0 where unknown; in an outer frame, the line of the inlined call */
	uint32_t decl_line;    /* where the function begins, or 0 */
	const char *decl_file; /* the file of decl_line, or NULL */
	/* What tells it from others of its name, where `linkage` does not: `(PARAMETERS)`, `<TYPES>`, a
	 * closure's
	 * `#NUMBER`, or a local symbol's `~FILE`. Otherwise NULL. */
	const char *signature;
};

enum symbols_quality {
	SYMBOLS_ADDRESS, /* nothing is known: `module+0xOFFSET`, or `[unknown]` in no module */
	SYMBOLS_BOUNDS,  /* stripped code, bounded by .eh_frame: `module+0xSTART` */
	SYMBOLS_NAME,    /* from a symbol table, a PLT's relocations or a perf map */
	SYMBOLS_SOURCE,  /* with lines and inlined frames from DWARF */
};

struct symbols_location {
	enum symbols_quality quality;
	uint32_t count;      /* of frames: at least 1 */
	uint64_t start, end; /* offsets of the contiguous code that holds the address; 0 where unknown */
	/* A list of what else the address can be, for symbols_choose: the functions that were folded into
	 * this code, or the generated code that took its place at `since_ns`. */
	const struct symbols_location *others;
	uint64_t since_ns;
	const char *callee; /* what a call here calls, once symbols_choose has had to ask; or NULL */
	/* Innermost first. The last is the real function; those before it were inlined. */
	struct symbols_frame frames[];
};

/* `options` may be NULL. */
struct symbols *symbols_new(const struct symbols_options *options);
void symbols_free(struct symbols *symbols);

struct symbols_dump *symbols_dump_open(struct symbols *symbols, const struct symbols_dump_info *info);
/* Ends the dump's modules too. */
void symbols_dump_close(struct symbols_dump *dump);

/* Cheap: no file is touched before the first lookup. A NULL `info` is module 0, the code outside any
 * file, whose offsets are addresses and whose names come from the process's jitdump or perf map. */
struct symbols_module *symbols_module(struct symbols_dump *dump, const struct symbols_module_info *info);

/* The kernel of one boot, whose offsets are addresses too. */
struct symbols_module *symbols_kernel(struct symbols_dump *dump, const uint8_t *boot_id, size_t size);

/* Never NULL. Dumps that share a module get the same pointer for the same offset, so a caller may key
 * its own cache by it. */
const struct symbols_location *symbols_lookup(struct symbols_module *module, uint64_t offset);

/* The same for data in a file: its one frame has the variable's name, or `module+0xOFFSET`. */
const struct symbols_location *symbols_variable(struct symbols_module *module, uint64_t offset);

/* Of a location that has `others`, the one that a sample was in. `caller` is the module of the frame above
 * it, or NULL. */
const struct symbols_location *symbols_choose(const struct symbols_location *location,
                                              struct symbols_module *caller, uint64_t caller_offset,
                                              uint64_t time_ns);

/* Deletes the copies that the library kept of those files that were found at their own paths after all. */
void symbols_delete_spare_copies(struct symbols *symbols);

/* The module's name in a seal. */
const char *symbols_module_key(const struct symbols_module *module);

/* The warnings so far, each once, as sentences with no prefix or newline; NULL past the last. */
const char *symbols_warning(const struct symbols *symbols, size_t index);

/* The `size` bytes of machine code at `offset` in the module's file, and their ELF e_machine. NULL
 * where no file with the module's identity is at hand. */
const uint8_t *symbols_code(struct symbols_module *module, uint64_t offset, uint64_t size, unsigned *machine);

/* The path of a copy of one of the module's source files from debuginfod, to be freed; or NULL. */
char *symbols_fetch_source(struct symbols_module *module, const char *path);

#endif
