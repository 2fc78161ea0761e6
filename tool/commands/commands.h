/* The commands. Each takes its own name as argv[0], returns an exit status, and may be called
 * in-process by another. tool/main.c has the table. */
#ifndef SELFPROF_TOOL_COMMANDS_H
#define SELFPROF_TOOL_COMMANDS_H

int record_command(int argc, char **argv);
int report_command(int argc, char **argv);
int export_command(int argc, char **argv);
int diff_command(int argc, char **argv);
int annotate_command(int argc, char **argv);
int info_command(int argc, char **argv);
int seal_command(int argc, char **argv);
int ctl_command(int argc, char **argv);
int list_command(int argc, char **argv);
int doctor_command(int argc, char **argv);

#endif
