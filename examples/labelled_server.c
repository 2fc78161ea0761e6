/* A server that labels each request, so that the profile splits by kind although both kinds run the same
 * code. A checkout costs three times as much as a search. It runs as well without the profiler as with it.
 *
 *   cc -O2 -g labelled_server.c -o labelled_server -pthread $(pkg-config --cflags selfprof)
 *   selfprof record -- ./labelled_server
 *   selfprof report --label request=checkout
 */
#define SELFPROF_OPTIONAL
#include <pthread.h>
#include <selfprof/profile.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { REQUESTS = 400, ROUNDS_IN_A_PAGE = 500000 };
enum kind { SEARCH, CHECKOUT };

static uint64_t render_pages(uint64_t hash, int pages)
{
	for (int i = 0; i < pages * ROUNDS_IN_A_PAGE; i++)
		hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 + 1;
	return hash;
}

static void *serve(void *socket)
{
	int connection = *(int *)socket;
	uint64_t reply = 0;
	char kind;

	while (read(connection, &kind, 1) == 1) {
		selfprof_label_set("request", kind == CHECKOUT ? "checkout" : "search");
		reply = render_pages(reply, kind == CHECKOUT ? 3 : 1);
		selfprof_label_clear();
		if (write(connection, &reply, sizeof(reply)) < 0)
			break;
	}
	return NULL;
}

static int send_requests(int connection)
{
	uint64_t reply;
	int answered = 0;

	for (; answered < REQUESTS; answered++) {
		char kind = answered % 2 ? CHECKOUT : SEARCH;

		if (answered == REQUESTS / 2)
			selfprof_mark("halfway");
		if (write(connection, &kind, 1) != 1 || read(connection, &reply, sizeof(reply)) <= 0)
			break;
	}
	return answered;
}

int main(void)
{
	pthread_t server;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || pthread_create(&server, NULL, serve, &ends[0])) {
		fputs("cannot start the server\n", stderr);
		return EXIT_FAILURE;
	}
	printf("%d requests answered\n", send_requests(ends[1]));
	close(ends[1]);
	pthread_join(server, NULL);
	return EXIT_SUCCESS;
}
