/* The widest SVE state spills out of a signal frame, and must survive the frame's move to the host's own
 * alternate stack. A frame that holds vectors has no fixed size, so it is found by its frame pointer. */
// flags: -march=armv8.2-a+sve -fno-omit-frame-pointer
// expect: ^_start;.*main;hold_a_vector;.*on_signal;burn >= 120
// expect: ^_start;.*main;spill_a_vector;burn = 200
#include "host.h"

#include <arm_sve.h>
#include <sys/prctl.h>
#include <sys/time.h>

enum { VECTOR_BYTES = 256, SIGNALS = 10 };

static volatile sig_atomic_t handled;

NAMED void on_signal(int signal)
{
	__asm__ volatile("mov z20.b, 0" ::: "z20");
	burn(20);
	handled += signal == SIGVTALRM;
}

/* A system call would clear the vector, so the signal has to come from a timer. */
NAMED void hold_a_vector(uint8_t *out, int count)
{
	__asm__ volatile("index z20.b, 0, 1; 1: ldr w9, [%1]; cmp w9, %w2; b.lt 1b; str z20, [%0]"
	                 :
	                 : "r"(out), "r"(&handled), "r"(count)
	                 : "x9", "z20", "cc", "memory");
}

NAMED uint64_t spill_a_vector(const uint8_t *bytes)
{
	svuint8_t vector = svld1(svptrue_b8(), bytes);

	__asm__ volatile("" : "+w"(vector));
	burn(200);
	return svaddv(svptrue_b8(), vector);
}

int main(void)
{
	static char room[64 << 10];
	uint8_t bytes[VECTOR_BYTES] = {0};

	REQUIRE((prctl(PR_SVE_SET_VL, VECTOR_BYTES) & PR_SVE_VL_LEN_MASK) == VECTOR_BYTES);
	sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
	sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
	for (int count = 1; count <= SIGNALS; count++) {
		setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
		hold_a_vector(bytes, count);
		for (int i = 0; i < VECTOR_BYTES; i++)
			REQUIRE(bytes[i] == i);
	}
	REQUIRE(spill_a_vector(bytes) == 255 * 256 / 2);
}
