/* The library's own, hidden copies of the string functions that its signal handler uses or that the
 * compiler may call for it. The public ones can belong to the host or to a sanitizer. */
#include <stddef.h>
#include <stdint.h>

#ifdef __clang__
#define PLAIN __attribute__((used, no_builtin))
#else
#define PLAIN __attribute__((used, optimize("no-tree-loop-distribute-patterns")))
#endif

typedef uint64_t __attribute__((may_alias, aligned(1))) word;

PLAIN void *memmove(void *to, const void *from, size_t size)
{
	char *out = to;
	const char *in = from;

	if ((uintptr_t)out - (uintptr_t)in < size) {
		while (size--)
			out[size] = in[size];
		return to;
	}
	for (; size >= sizeof(word); size -= sizeof(word), out += sizeof(word), in += sizeof(word))
		*(word *)out = *(const word *)in;
	while (size--)
		*out++ = *in++;
	return to;
}

void *memcpy(void *to, const void *from, size_t size) __attribute__((alias("memmove")));

PLAIN void *memset(void *to, int byte, size_t size)
{
	char *out = to;

	for (; size >= sizeof(word); size -= sizeof(word), out += sizeof(word))
		*(word *)out = (uint8_t)byte * 0x0101010101010101;
	while (size--)
		*out++ = (char)byte;
	return to;
}

PLAIN int memcmp(const void *a, const void *b, size_t size)
{
	for (const uint8_t *x = a, *y = b; size--; x++, y++)
		if (*x != *y)
			return *x - *y;
	return 0;
}

/* clang calls this one where only equality matters. */
int bcmp(const void *a, const void *b, size_t size) __attribute__((alias("memcmp")));

PLAIN size_t strlen(const char *text)
{
	size_t length = 0;

	while (text[length])
		length++;
	return length;
}

PLAIN int strcmp(const char *a, const char *b)
{
	for (; *a && *a == *b; a++)
		b++;
	return (uint8_t)*a - (uint8_t)*b;
}
