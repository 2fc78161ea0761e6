/* What is particular to x86-64. Included by arch.h alone. */
#ifndef SELFPROF_BASE_ARCH_X86_64_H
#define SELFPROF_BASE_ARCH_X86_64_H

#define ARCH_NAME "x86_64"
#define ARCH_MACHINE EM_X86_64
#define ARCH_VDSO_CLOCK "__vdso_clock_gettime"
#define ARCH_IS_STEPPING (__builtin_ia32_readeflags_u64() & 0x100)
#define ARCH_BREAKPOINT "int3"
#define ARCH_RED_ZONE 128
/* qemu-user enters handlers with a misaligned stack. */
#define ARCH_HANDLER __attribute__((force_align_arg_pointer))
#define ARCH_RELOC_RELATIVE R_X86_64_RELATIVE
#define ARCH_RELOC_WORD R_X86_64_64
#define ARCH_RELOC_DATA R_X86_64_GLOB_DAT
#define ARCH_RELOC_CALL R_X86_64_JUMP_SLOT
/* From this release, CPU timers expire on the way back to user mode and so interrupt no system call. */
#define ARCH_QUIET_TIMERS_SINCE 510

/* DWARF register numbers. The column ARCH_RA holds the return address. */
enum { ARCH_FP = 6, ARCH_SP = 7, ARCH_RA = 16, ARCH_REGISTERS = 17, ARCH_LIBUNWIND_PC = 16 };
#define ARCH_CALLEE_SAVED (1u << 3 | 1u << 6 | 0xf000u)
#define ARCH_HAS_LINK_REGISTER 0

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
	                 : "+a"(number)
	                 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
	                 : "rcx", "r11", "memory");
	return number;
}

/* Where a ucontext_t keeps a register. */
static inline size_t arch_context_offset(int dwarf_number)
{
	static const uint8_t slot[ARCH_REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
	                                             REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
	                                             REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

	return offsetof(ucontext_t, uc_mcontext.gregs) + slot[dwarf_number] * sizeof(greg_t);
}
#define ARCH_CONTEXT_PC arch_context_offset(ARCH_RA)

/* The registers that a perf sample is asked for, and the DWARF number of each in its order; then where the
 * program counter is, which has ARCH_RA's. */
#define ARCH_PERF_REGISTERS 0xff01ffULL
#define ARCH_PERF_ORDER                                                  \
	{                                                                \
		0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15 \
	}
enum { ARCH_PERF_COUNT = 17, ARCH_PERF_SP = 7, ARCH_PERF_PC = 8 };

/* The registers of a system call, and its instruction. */
enum { ARCH_CALL_NUMBER = 0, ARCH_CALL_RESULT = 0, ARCH_CALL_FIRST = 5, ARCH_CALL_SECOND = 4 };
#define ARCH_CALL_INSTRUCTION "\x0f\x05"

/* Leaves a number in a vector register that libc's wrappers of system calls have no use for. */
static inline void arch_set_mark(uint64_t mark)
{
	__asm__ volatile("movq %0, %%xmm15" : : "r"(mark) : "xmm15");
}

/* How far from its context a signal frame keeps that; 0 if it does not. */
static inline uintptr_t arch_mark_offset(const ucontext_t *context)
{
	return context->uc_mcontext.fpregs
	               ? (uintptr_t)&context->uc_mcontext.fpregs->_xmm[15] - (uintptr_t)context
	               : 0;
}

/* A quick test, which may err towards yes, of whether the last system call was made to return here. */
static inline bool arch_may_return_to(const ucontext_t *context, uintptr_t address)
{
	return (uintptr_t)context->uc_mcontext.gregs[REG_RCX] == address;
}

/* From the stack pointer in the signal trampoline to the ucontext_t. */
#define ARCH_TRAMPOLINE_CONTEXT 0

static inline uintptr_t arch_strip_return_address(uintptr_t address)
{
	return address;
}

static inline bool arch_code_is_sigreturn(const uint8_t *code)
{
	return memcmp(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9) == 0; /* mov $15, %rax; syscall */
}

/* What musl's clone, which has no unwind data, does when the thread's function returns. */
static inline bool arch_code_ends_thread(const uint8_t *code)
{
	return memcmp(code, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05", 8) == 0; /* exit(%eax) */
}

static inline bool arch_code_follows_computed_call(const uint8_t *code)
{
	for (int length = 2; length <= 7; length++) {
		uint8_t modrm = code[1 - length], mod = modrm >> 6, rm = modrm & 7;
		bool sib = mod != 3 && rm == 4,
		     absolute = mod == 0 && (rm == 5 || (sib && (code[2 - length] & 7) == 5));

		if (code[-length] == 0xff && (modrm & 0x38) == 0x10 &&
		    length == 2 + sib + (mod == 1) + 4 * (mod == 2 || absolute))
			return true;
	}
	return false;
}

/* The address of the slot that a call which ends here went through, as with -fno-plt; or 0. */
static inline uintptr_t arch_code_call_slot(const uint8_t *code, uintptr_t address)
{
	int32_t distance;

	memcpy(&distance, code - 4, sizeof distance);
	return code[-6] == 0xff && code[-5] == 0x15 ? address + distance : 0;
}

/* Whether a call ends at `code`, which is a copy of `address`. The bytes may read as both kinds. */
static inline enum arch_call arch_code_call_before(const uint8_t *code, uintptr_t address, uintptr_t *target)
{
	if (code[-5] == 0xe8) {
		int32_t distance;

		memcpy(&distance, code - 4, sizeof distance);
		*target = address + distance;
		return ARCH_DIRECT_CALL;
	}
	return arch_code_follows_computed_call(code) ? ARCH_INDIRECT_CALL : ARCH_NO_CALL;
}

/* The address of the slot that a PLT stub jumps through, or 0. */
static inline uintptr_t arch_code_plt_slot(const uint8_t *code, uintptr_t address)
{
	int at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
	int32_t distance;

	at += code[at] == 0xf2; /* bnd */
	if (code[at] != 0xff || code[at + 1] != 0x25)
		return 0;
	memcpy(&distance, code + at + 2, sizeof distance);
	return address + at + 6 + distance;
}

/* How much a function's prologue takes off the stack pointer for locals, beyond its pushes. */
static inline size_t arch_prologue_locals(const uint8_t *code, size_t size)
{
	size_t total = 0;

	for (size_t i = 0; i + 7 <= size; i++) {
		uint32_t amount;

		memcpy(&amount, code + i + 3, sizeof amount);
		if (memcmp(code + i, "\x48\x83\xc4\x80", 4) == 0) /* add $-128, %rsp */
			return total + 128;
		if (memcmp(code + i, "\x48\x83\xec", 3) == 0)
			return total + (amount & 0x7f);
		if (memcmp(code + i, "\x48\x81\xec", 3) != 0)
			continue;
		total += amount;
		if (amount != 4096) /* stack clash protection goes a page at a time */
			break;
	}
	return total;
}

/* The lowest address of the frame that the kernel built for a handler. */
static inline char *arch_signal_frame(siginfo_t *info, ucontext_t *context)
{
	(void)info;
	return (char *)context - sizeof(void *);
}

/* Mends the pointers in a signal frame that was copied `distance` bytes away. */
static inline void arch_signal_frame_moved(ucontext_t *copy, intptr_t distance)
{
	if (copy->uc_mcontext.fpregs)
		copy->uc_mcontext.fpregs = (fpregset_t)((char *)copy->uc_mcontext.fpregs + distance);
}

/* Enters `function` as the kernel enters a handler, on the signal frame at `frame`. A shadow stack is first
 * cut back to the kernel's entry for `trampoline`; where there is none, rdssp does nothing. */
__attribute__((noreturn)) static inline void arch_enter_signal_frame(char *frame, void *trampoline,
                                                                     void *function, const long arguments[5])
{
	register long r8 __asm__("r8") = arguments[4];

	__asm__ volatile("1: xor %%r9d, %%r9d; rdsspq %%r9; test %%r9, %%r9; jz 2f\n"
	                 "cmp %2, (%%r9); je 2f\n"
	                 "mov $1, %%r9d; incsspq %%r9; jmp 1b\n"
	                 "2: mov %0, %%rsp; jmp *%1" ::"b"(frame),
	                 "a"(function), "r"(trampoline), "D"(arguments[0]), "S"(arguments[1]),
	                 "d"(arguments[2]), "c"(arguments[3]), "r"(r8)
	                 : "r9", "cc", "memory");
	__builtin_unreachable();
}

/* Stores the stack pointer and the callee-saved registers by their DWARF numbers, and returns an address just
 * past an instruction at which they hold. */
__attribute__((always_inline)) static inline uintptr_t arch_own_registers(uintptr_t value[ARCH_REGISTERS])
{
	uintptr_t pc;

	__asm__ volatile("mov %%rbx, 24(%1); mov %%rbp, 48(%1); mov %%rsp, 56(%1); mov %%r12, 96(%1)\n"
	                 "mov %%r13, 104(%1); mov %%r14, 112(%1); mov %%r15, 120(%1); lea 0(%%rip), %0"
	                 : "=a"(pc)
	                 : "r"(value)
	                 : "memory");
	return pc;
}

/* For the body of a loop that waits for another CPU. */
static inline void arch_relax(void)
{
	__asm__ volatile("pause");
}

/* Calls function(argument) on another stack. */
static inline void arch_call_on_stack(void *top, void (*function)(void *), void *argument)
{
	__asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
	                 : "+S"(top), "+a"(function), "+D"(argument)
	                 :
	                 : "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm3",
	                   "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13",
	                   "xmm14", "xmm15", "memory", "cc");
}

#endif
