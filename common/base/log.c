/* Writes messages without disturbing the host. */
#include "common/base/log.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "common/base/lock.h"
#include "common/base/text.h"

static enum log_level threshold;
static struct stat original;
static bool was_terminal;

void log_start(enum log_level level)
{
	struct termios ignored;

	threshold = sys(fstat, STDERR_FILENO, &original) == 0 ? level : LOG_OFF;
	was_terminal = S_ISCHR(original.st_mode) && sys(ioctl, STDERR_FILENO, TCGETS, &ignored) == 0;
}

static bool is_original(int fd)
{
	struct stat now = {0};

	return sys(fstat, fd, &now) == 0 && now.st_dev == original.st_dev && now.st_ino == original.st_ino;
}

static void write_line(int fd, const char *format, va_list arguments)
{
	char line[1024];
	size_t length = text_format(line, sizeof line, "selfprof: ");

	length += text_vformat(line + length, sizeof line - length, format, arguments);
	for (size_t i = 0; i < length; i++)
		if ((uint8_t)line[i] < ' ' || line[i] == '\x7f')
			line[i] = '?';
	line[length++] = '\n';

	/* A closed pipe or a file at its size limit raises a signal, which the host did nothing to earn. */
	signal_mask before = signals_block_all();
	long result = sys(write, fd, line, length);
	if (result == -EPIPE || result == -EFBIG) {
		signal_mask raised = signal_bit(result == -EPIPE ? SIGPIPE : SIGXFSZ);
		struct timespec no_wait = {0};

		sys(rt_sigtimedwait, &raised, NULL, &no_wait, sizeof raised);
	}
	signals_restore(before);
}

bool log_is_heard(enum log_level level)
{
	return level <= threshold && is_original(STDERR_FILENO);
}

void log_line(enum log_level level, const char *format, ...)
{
	va_list arguments;

	if (!log_is_heard(level))
		return;
	va_start(arguments, format);
	write_line(STDERR_FILENO, format, arguments);
	va_end(arguments);
}

void log_to_terminal(const char *format, ...)
{
	va_list arguments;

	if (threshold == LOG_OFF || !was_terminal)
		return;
	bool still_open = is_original(STDERR_FILENO);
	int fd = still_open ? STDERR_FILENO : sys_open("/dev/tty", O_WRONLY | O_NOCTTY, 0);
	if (fd < 0)
		return;
	va_start(arguments, format);
	write_line(fd, format, arguments);
	va_end(arguments);
	if (!still_open)
		sys(close, fd);
}
