/* Return addresses that really carry a signature, under each key, and leaves that keep theirs in x30. */
// expect: ^_start;.*main;with_key_a;leaf = 200
// expect: ^_start;.*main;with_key_b;leaf = 200
// expect: ^_start;.*main;with_key_a;signed_leaf = 200
#include "host.h"

#define SIGNED(how) NAMED __attribute__((target("branch-protection=" how)))

NAMED void leaf(void)
{
	for (int i = 0; i < 100000; i++)
		__asm__ volatile("");
}

SIGNED("pac-ret+leaf") void signed_leaf(void)
{
	for (int i = 0; i < 100000; i++)
		__asm__ volatile("");
}

SIGNED("pac-ret") void with_key_a(void (*function)(void))
{
	for (double end = ms_on(CLOCK_THREAD_CPUTIME_ID) + 200; ms_on(CLOCK_THREAD_CPUTIME_ID) < end;)
		function();
}

SIGNED("pac-ret+b-key") void with_key_b(void (*function)(void))
{
	for (double end = ms_on(CLOCK_THREAD_CPUTIME_ID) + 200; ms_on(CLOCK_THREAD_CPUTIME_ID) < end;)
		function();
}

/* A signature has few bits, and may by chance be zero for one address. */
static int signatures_are_made(void)
{
	uintptr_t changed = 0;

	for (uintptr_t address = 0x10000; address < 0x10100; address += 4) {
		register uintptr_t x30 __asm__("x30") = address;

		__asm__ volatile("paciasp" : "+r"(x30));
		changed |= x30 ^ address;
	}
	return changed != 0;
}

int main(void)
{
	REQUIRE(signatures_are_made());
	with_key_a(leaf);
	with_key_b(leaf);
	with_key_a(signed_leaf);
}
