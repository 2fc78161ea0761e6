/* The CPU's breakpoint instruction, for hosts that use SIGTRAP. */
#include <signal.h>

#ifdef __x86_64__
#define BREAKPOINT_CODE SI_KERNEL
#define breakpoint() __asm__ volatile("int3" ::: "memory")
#define step_over_breakpoint(context) (void)(context)
#else
#define BREAKPOINT_CODE TRAP_BRKPT
#define breakpoint() __asm__ volatile("brk #0" ::: "memory")
#define step_over_breakpoint(context) (((ucontext_t *)(context))->uc_mcontext.pc += 4)
#endif
