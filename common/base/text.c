/* Formatting and scanning that a signal handler can use. */
#include "common/base/text.h"

#include <errno.h>
#include <string.h>

struct output {
	char *at, *last;
};

static void put(struct output *out, const char *text, size_t limit)
{
	for (size_t i = 0; i < limit && text[i] && out->at < out->last; i++)
		*out->at++ = text[i];
}

static void put_number(struct output *out, uint64_t value, unsigned base)
{
	char digits[20];
	size_t first = sizeof digits;

	do
		digits[--first] = "0123456789abcdef"[value % base];
	while (value /= base);
	put(out, digits + first, sizeof digits - first);
}

size_t text_vformat(char *buffer, size_t size, const char *format, va_list arguments)
{
	struct output out = {buffer, buffer + size - 1};

	for (const char *f = format; *f; f++) {
		if (*f != '%' || *++f == '%') {
			put(&out, f, 1);
			continue;
		}
		size_t limit = SIZE_MAX;
		if (*f == '.') {
			limit = va_arg(arguments, int);
			f += 2;
		}
		bool wide = *f == 'l' || *f == 'z';
		f += wide;
		if (*f == 's') {
			put(&out, va_arg(arguments, const char *), limit);
		} else if (*f == 'c') {
			put(&out, &(char){(char)va_arg(arguments, int)}, 1);
		} else if (*f == 'd') {
			int64_t value = wide ? va_arg(arguments, int64_t) : (int64_t)va_arg(arguments, int);

			put(&out, "-", value < 0);
			put_number(&out, value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
		} else {
			uint64_t value =
				wide ? va_arg(arguments, uint64_t) : (uint64_t)va_arg(arguments, unsigned);

			put_number(&out, value, *f == 'x' ? 16 : 10);
		}
	}
	*out.at = '\0';
	return out.at - buffer;
}

size_t text_format(char *out, size_t size, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	size_t length = text_vformat(out, size, format, arguments);
	va_end(arguments);
	return length;
}

uint64_t text_take_number(const char **cursor, unsigned base)
{
	const char *at = *cursor;
	uint64_t value = 0;

	if (base == 16 && at[0] == '0' && at[1] == 'x')
		at += 2;
	for (;; at++) {
		if (*at >= '0' && *at <= '9')
			value = value * base + (*at - '0');
		else if (base == 16 && *at >= 'a' && *at <= 'f')
			value = value * base + (*at - 'a' + 10);
		else
			break;
	}
	*cursor = at + (*at != '\0');
	return value;
}

const char *text_after(const char *text, const char *prefix)
{
	for (; *prefix; prefix++, text++)
		if (*text != *prefix)
			return NULL;
	return text;
}

const char *text_base_name(const char *path)
{
	const char *name = path;

	for (; *path; path++)
		if (*path == '/')
			name = path + 1;
	return name;
}

bool text_is(const char *text, size_t length, const char *word)
{
	for (size_t i = 0; i < length; i++)
		if (!word[i] || text_lower(text[i]) != text_lower(word[i]))
			return false;
	return !word[length];
}

const char *text_error(int error)
{
	switch (error < 0 ? -error : error) {
	case EACCES:
		return "permission denied";
	case EPERM:
		return "operation not permitted";
	case ENOENT:
	case ESRCH: /* in a sandbox whose root is a folder of /proc that has gone */
		return "no such file or directory";
	case ENOTDIR:
		return "not a directory";
	case EROFS:
		return "read-only file system";
	case ENOSPC:
		return "no space left on the device";
	case EDQUOT:
		return "disk quota exceeded";
	case EFBIG:
		return "the limit on file size is too low";
	case EMFILE:
	case ENFILE:
		return "too many open files";
	case ENOMEM:
		return "out of memory or address space";
	case EAGAIN:
		return "a resource limit was reached";
	case ENAMETOOLONG:
		return "name too long";
	case ELOOP:
		return "too many symbolic links";
	case ENODEV:
		return "not supported by this device or file system";
	case ENOSYS:
		return "not implemented";
	case EINVAL:
		return "invalid argument";
	case EIO:
		return "input/output error";
	default:
		return "unexpected error";
	}
}
