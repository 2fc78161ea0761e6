/* A guest's first process: runs the commands that arrive on standard input, and answers on standard output.
 *
 * A request is the user's id, the seconds allowed, the folder, the arguments, the environment and the input.
 * The answer is the wait status, the CPU time in microseconds, the output and the errors. Numbers are 64 bits
 * in the machine's order, a string has its length before it, and a list has its count. */
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define HUNG (-1)

static void require(int good, const char *what)
{
	if (!good) {
		perror(what);
		exit(1);
	}
}

static size_t take_number(void)
{
	uint64_t number;

	if (fread(&number, sizeof number, 1, stdin) != 1)
		exit(0);
	return number;
}

static char *take_bytes(size_t size)
{
	char *bytes = calloc(size + 1, 1);

	require(bytes && fread(bytes, 1, size, stdin) == size, "reading a request");
	return bytes;
}

static char **take_list(void)
{
	size_t count = take_number();
	char **list = calloc(count + 1, sizeof *list);

	require(list != NULL, "reading a list");
	for (size_t i = 0; i < count; i++)
		list[i] = take_bytes(take_number());
	return list;
}

static void free_list(char **list)
{
	for (char **item = list; *item; item++)
		free(*item);
	free(list);
}

static int take_file(void)
{
	size_t size = take_number();
	char *bytes = take_bytes(size);
	int fd = memfd_create("input", MFD_CLOEXEC);

	require(pwrite(fd, bytes, size, 0) == (ssize_t)size, "keeping the input");
	free(bytes);
	return fd;
}

static void give_number(int64_t number)
{
	fwrite(&number, sizeof number, 1, stdout);
}

/* A pipe, as a test outside a guest has: limits on the size of files do not apply, and its end says that the
 * command's children have gone too. The reader is a process, so that the command never waits for room. */
static pid_t collect(int from, int to, int writer)
{
	pid_t reader = fork();
	char buffer[4096];

	if (reader == 0) {
		close(writer);
		for (ssize_t size; (size = read(from, buffer, sizeof buffer)) > 0;)
			require(write(to, buffer, size) == size, "keeping the output");
		_exit(0);
	}
	close(from);
	return reader;
}

static void give_file(int fd)
{
	char buffer[4096];

	give_number(lseek(fd, 0, SEEK_END));
	lseek(fd, 0, SEEK_SET);
	for (ssize_t size; (size = read(fd, buffer, sizeof buffer)) > 0;)
		fwrite(buffer, 1, size, stdout);
	close(fd);
}

static volatile pid_t command;
static volatile sig_atomic_t hung;

static void end_command(int signal)
{
	(void)signal;
	hung = 1;
	kill(-command, SIGKILL);
}

static void serve_one(void)
{
	uid_t user = take_number();
	unsigned seconds = take_number();
	char *folder = take_bytes(take_number()), **arguments = take_list(), **environment = take_list();
	int input = take_file(), kept[2], ends[2][2], status;
	pid_t readers[2];
	struct rusage usage;

	for (int i = 0; i < 2; i++) {
		kept[i] = memfd_create("output", MFD_CLOEXEC);
		require(pipe2(ends[i], O_CLOEXEC) == 0, "pipe");
		readers[i] = collect(ends[i][0], kept[i], ends[i][1]);
	}
	require(arguments[0] != NULL, "a command");
	require((command = fork()) >= 0, "fork");
	if (command == 0) {
		dup2(input, 0);
		dup2(ends[0][1], 1);
		dup2(ends[1][1], 2);
		setsid();
		require(chdir(folder) == 0, folder);
		require(!user || (setgroups(0, NULL) == 0 && setgid(user) == 0 && setuid(user) == 0),
		        "setuid");
		environ = environment;
		execvp(arguments[0], arguments);
		perror(arguments[0]);
		_exit(127);
	}
	close(input);
	close(ends[0][1]);
	close(ends[1][1]);
	hung = 0;
	alarm(seconds);
	require(wait4(command, &status, 0, &usage) == command, "wait");
	waitpid(readers[0], NULL, 0);
	waitpid(readers[1], NULL, 0);
	alarm(0);
	while (waitpid(-1, NULL, WNOHANG) > 0) /* orphans */
		continue;

	give_number(hung ? HUNG : status);
	give_number((usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
	            usage.ru_stime.tv_usec);
	give_file(kept[0]);
	give_file(kept[1]);
	fflush(stdout);
	free(folder);
	free_list(arguments);
	free_list(environment);
}

int main(void)
{
	struct termios mode;

	if (tcgetattr(0, &mode) == 0) {
		cfmakeraw(&mode);
		mode.c_iflag &= ~IXOFF;
		tcsetattr(0, TCSADRAIN, &mode);
	}
	signal(SIGALRM, end_command);
	fputs("\nagent ready\n", stdout);
	fflush(stdout);
	for (;;)
		serve_one();
}
