/* Three compiled frames, for building with their unwind data in one place or another. */
#define APART __attribute__((noinline))

void outer(void (*work)(void));

static volatile long sink;

/* It ends in a trap and is called through a pointer, so its code alone does not prove its frame. */
APART static void inner(void (*work)(void))
{
	volatile char room[200];

	room[0] = 1;
	work();
	__builtin_trap();
}

APART static void middle(void (*work)(void))
{
	void (*volatile next)(void (*)(void)) = inner;

	next(work);
	sink++;
}

void outer(void (*work)(void))
{
	middle(work);
	sink++;
}
