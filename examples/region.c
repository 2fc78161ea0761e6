/* Profiles one region of itself: the solving is in the profile, and the setting up is not.
 *
 *   cc -O2 -g region.c -o region $(pkg-config --cflags --libs selfprof)
 *   ./region && selfprof report
 */
#include <selfprof/profile.h>
#include <stdio.h>
#include <string.h>

enum { SIDE = 400, SWEEPS = 400 };

static double plate[SIDE][SIDE];

/* Not inlined, or gcc credits it with instructions that it shares with solve. */
__attribute__((noinline)) static void set_up(void)
{
	for (int round = 1; round <= SWEEPS; round++)
		for (int y = 0; y < SIDE; y++)
			for (int x = 0; x < SIDE; x++)
				plate[y][x] += (x * y + round) % 7;
}

static void solve(void)
{
	for (int sweep = 0; sweep < SWEEPS; sweep++)
		for (int y = 1; y < SIDE - 1; y++)
			for (int x = 1; x < SIDE - 1; x++)
				plate[y][x] = (plate[y - 1][x] + plate[y + 1][x] + plate[y][x - 1] +
				               plate[y][x + 1]) /
				              4;
}

int main(void)
{
	int error;

	set_up();
	selfprof_set_frequency(2000);
	error = selfprof_start();
	if (error < 0)
		fprintf(stderr, "going on without a profile: %s\n", strerror(-error));
	solve();
	selfprof_stop();
	printf("the centre is at %.1f degrees\n", plate[SIDE / 2][SIDE / 2]);
	return 0;
}
