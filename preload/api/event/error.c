/* Each thread's last explanation. The library's thread-local storage is static, and scarce for a program
 * that loads it late, so only a pointer lives there. */
#include <pthread.h>
#include <stdlib.h>

#include "api/event/internal.h"

#define EXPLANATION_MAX 512

static __thread const char *last;
static pthread_key_t key;
static bool have_key;

static void release(void *buffer)
{
	last = NULL;
	free(buffer);
}

static void make_key(void)
{
	have_key = pthread_key_create(&key, release) == 0;
}

void api_note(const char *cause)
{
	last = cause;
}

struct why api_why(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static char nowhere[1];

	pthread_once(&once, make_key);

	char *buffer = have_key ? pthread_getspecific(key) : NULL;

	if (!buffer && have_key && (buffer = malloc(EXPLANATION_MAX)) &&
	    pthread_setspecific(key, buffer) != 0) {
		free(buffer);
		buffer = NULL;
	}
	last = buffer ? buffer : "there is no memory left to say why; see errno";
	return buffer ? (struct why){buffer, EXPLANATION_MAX} : (struct why){nowhere, sizeof(nowhere)};
}

const char *selfprof_event_error(void)
{
	return last ? last : "no error";
}
