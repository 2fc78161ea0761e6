/* The names and numbers of system calls. A dump may come from either CPU, whichever this one is. */
#ifndef SELFPROF_TOOL_SYSCALL_TABLE_H
#define SELFPROF_TOOL_SYSCALL_TABLE_H

struct syscall_numbers {
	const char *name;
	short x86_64, aarch64; /* -1 where it does not exist */
};

/* Ends with a row that has no name. */
extern const struct syscall_numbers syscall_table[];

#endif
