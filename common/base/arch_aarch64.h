/* What is particular to aarch64. Included by arch.h alone; arch_x86_64.h documents the functions. */
#ifndef SELFPROF_BASE_ARCH_AARCH64_H
#define SELFPROF_BASE_ARCH_AARCH64_H

#define ARCH_NAME "aarch64"
#define ARCH_MACHINE EM_AARCH64
#define ARCH_VDSO_CLOCK "__kernel_clock_gettime"
#define ARCH_IS_STEPPING 0 /* only a debugger can ask for that */
#define ARCH_BREAKPOINT "brk #0"
#define ARCH_RED_ZONE 0
#define ARCH_RELOC_RELATIVE R_AARCH64_RELATIVE
#define ARCH_RELOC_WORD R_AARCH64_ABS64
#define ARCH_RELOC_DATA R_AARCH64_GLOB_DAT
#define ARCH_RELOC_CALL R_AARCH64_JUMP_SLOT
#define ARCH_QUIET_TIMERS_SINCE 516

enum { ARCH_FP = 29, ARCH_RA = 30, ARCH_SP = 31, ARCH_REGISTERS = 32, ARCH_LIBUNWIND_PC = 32 };
#define ARCH_CALLEE_SAVED 0x3ff80000u /* x19 to x29 */
#define ARCH_HAS_LINK_REGISTER 1

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;

	__asm__ volatile("svc 0"
	                 : "+r"(x0)
	                 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
	                 : "memory");
	return x0;
}

/* sp and pc follow x30. */
static inline size_t arch_context_offset(int dwarf_number)
{
	return offsetof(ucontext_t, uc_mcontext.regs) + dwarf_number * sizeof(uint64_t);
}
#define ARCH_CONTEXT_PC offsetof(ucontext_t, uc_mcontext.pc)
#define ARCH_TRAMPOLINE_CONTEXT sizeof(siginfo_t)

#define ARCH_PERF_REGISTERS 0x1ffffffffULL
#define ARCH_PERF_ORDER                                                                                   \
	{                                                                                                 \
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, \
			25, 26, 27, 28, 29, 30, 31, 32                                                    \
	}
enum { ARCH_PERF_COUNT = 33, ARCH_PERF_SP = 31, ARCH_PERF_PC = 32 };

enum { ARCH_CALL_NUMBER = 8, ARCH_CALL_RESULT = 0, ARCH_CALL_FIRST = 0, ARCH_CALL_SECOND = 1 };
#define ARCH_CALL_INSTRUCTION "\x01\x00\x00\xd4"

static inline void arch_set_mark(uint64_t mark)
{
	__asm__ volatile("fmov d31, %0" : : "r"(mark) : "v31");
}

/* The kernel puts this record first. */
static inline uintptr_t arch_mark_offset(const ucontext_t *context)
{
	const struct fpsimd_context *vectors = (const void *)context->uc_mcontext.__reserved;

	return vectors->head.magic == FPSIMD_MAGIC ? (uintptr_t)&vectors->vregs[31] - (uintptr_t)context : 0;
}

static inline bool arch_may_return_to(const ucontext_t *context, uintptr_t address)
{
	(void)context;
	(void)address;
	return true;
}

/* Removes a pointer authentication code. XPACLRI is a hint, so older CPUs pass over it. */
static inline uintptr_t arch_strip_return_address(uintptr_t address)
{
	register uintptr_t x30 __asm__("x30") = address;

	__asm__("hint 7" : "+r"(x30));
	return x30;
}

static inline uint32_t arch_instruction(const uint8_t *code, int index)
{
	uint32_t word;

	memcpy(&word, code + 4 * index, sizeof word);
	return word;
}

static inline bool arch_code_is_sigreturn(const uint8_t *code)
{
	return arch_instruction(code, 0) == 0xd2801168 &&
	       arch_instruction(code, 1) == 0xd4000001; /* mov x8, #139; svc 0 */
}

static inline bool arch_code_ends_thread(const uint8_t *code)
{
	return memcmp(code, "\xa8\x0b\x80\xd2\x01\x00\x00\xd4", 8) == 0; /* mov x8, #93; svc #0 */
}

static inline bool arch_code_follows_computed_call(const uint8_t *code)
{
	return (arch_instruction(code, -1) & 0xfefff000) == 0xd63f0000; /* blr, blraa and the like */
}

/* No single instruction calls through memory. */
static inline uintptr_t arch_code_call_slot(const uint8_t *code, uintptr_t address)
{
	(void)code, (void)address;
	return 0;
}

static inline enum arch_call arch_code_call_before(const uint8_t *code, uintptr_t address, uintptr_t *target)
{
	uint32_t word = arch_instruction(code, -1);

	if (address % 4)
		return ARCH_NO_CALL;
	if (word >> 26 == 0x25) { /* bl */
		*target = address - 4 + ((int32_t)(word << 6) >> 4);
		return ARCH_DIRECT_CALL;
	}
	return arch_code_follows_computed_call(code) ? ARCH_INDIRECT_CALL : ARCH_NO_CALL;
}

static inline uintptr_t arch_code_plt_slot(const uint8_t *code, uintptr_t address)
{
	int at = arch_instruction(code, 0) == 0xd503245f; /* bti c */
	uint32_t adrp = arch_instruction(code, at), ldr = arch_instruction(code, at + 1);
	int64_t pages = (int32_t)((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) >> 11;

	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	return ((address + 4 * at) & ~0xfffUL) + pages * 4096 + (ldr >> 10 & 0xfff) * 8;
}

static inline size_t arch_prologue_locals(const uint8_t *code, size_t size)
{
	bool framed = false;

	/* Room taken before x29 is set up is described by the unwind data. */
	for (int i = 0; i < (int)size / 4; i++) {
		uint32_t word = arch_instruction(code, i);

		framed |= (word & 0xffc003ff) == 0x910003fd;     /* add x29, sp, #n */
		if (framed && (word & 0xff8003ff) == 0xd10003ff) /* sub sp, sp, #n */
			return (size_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
	}
	return 0;
}

static inline char *arch_signal_frame(siginfo_t *info, ucontext_t *context)
{
	(void)context;
	return (char *)info;
}

static inline void arch_signal_frame_moved(ucontext_t *copy, intptr_t distance)
{
	struct context_record {
		uint32_t magic, size;
		uint64_t extra_data;
	} *record = (void *)copy->uc_mcontext.__reserved;
	const uint32_t extra_magic = 0x45585401; /* state too large for the frame, such as SVE's */

	for (; record->magic && record->size; record = (void *)((char *)record + record->size))
		if (record->magic == extra_magic)
			record->extra_data += distance;
}

__attribute__((noreturn)) static inline void arch_enter_signal_frame(char *frame, void *trampoline,
                                                                     void *function, const long arguments[5])
{
	register long x0 __asm__("x0") = arguments[0], x1 __asm__("x1") = arguments[1],
			 x2 __asm__("x2") = arguments[2];
	register long x3 __asm__("x3") = arguments[3], x4 __asm__("x4") = arguments[4];
	register void *x17 __asm__("x17") = function, *x9 __asm__("x9") = frame,
			   *x10 __asm__("x10") = trampoline;

	/* Older assemblers lack the names CHKFEAT, GCSPR_EL0 and GCSPOPM. */
	__asm__ volatile("mov x16, 1; hint 40; cbnz x16, 2f\n"
	                 "1: mrs x16, S3_3_C2_C5_1; ldr x16, [x16]; cmp x16, x10; b.eq 2f\n"
	                 "sysl xzr, 3, c7, c7, 1; b 1b\n"
	                 "2: mov sp, x9; mov x29, xzr; mov x30, x10; br x17" ::"r"(x0),
	                 "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x9), "r"(x10), "r"(x17)
	                 : "x16", "cc", "memory");
	__builtin_unreachable();
}

__attribute__((always_inline)) static inline uintptr_t arch_own_registers(uintptr_t value[ARCH_REGISTERS])
{
	register uintptr_t pc __asm__("x9");

	__asm__ volatile("stp x19, x20, [%1, 152]; stp x21, x22, [%1, 168]; stp x23, x24, [%1, 184]\n"
	                 "stp x25, x26, [%1, 200]; stp x27, x28, [%1, 216]; str x29, [%1, 232]\n"
	                 "mov %0, sp; str %0, [%1, 248]; adr %0, ."
	                 : "=&r"(pc)
	                 : "r"(value)
	                 : "memory");
	return pc;
}

static inline void arch_relax(void)
{
	__asm__ volatile("yield");
}

static inline void arch_call_on_stack(void *top, void (*function)(void *), void *argument)
{
	register void *x0 __asm__("x0") = argument, *x1 __asm__("x1") = top,
			  *x2 __asm__("x2") = (void *)function;

	__asm__ volatile("mov x19, sp; mov sp, x1; blr x2; mov sp, x19"
	                 : "+r"(x0), "+r"(x1), "+r"(x2)
	                 :
	                 : "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
	                   "x16", "x17", "x18", "x19", "x30", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7",
	                   "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27",
	                   "v28", "v29", "v30", "v31", "memory", "cc");
}

#endif
