/* An interpreter for the classic BPF that seccomp accepts. Jumps only go forward, so it ends. */
#include "lifecycle/seccomp_bpf.h"

#include <stdbool.h>
#include <string.h>

static uint32_t compute(int operation, uint32_t a, uint32_t b)
{
	switch (operation) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_DIV:
		return b ? a / b : 0;
	case BPF_AND:
		return a & b;
	case BPF_OR:
		return a | b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return a << (b & 31);
	case BPF_RSH:
		return a >> (b & 31);
	default:
		return -a;
	}
}

static bool holds(int comparison, uint32_t a, uint32_t b)
{
	return comparison == BPF_JEQ   ? a == b
	       : comparison == BPF_JGT ? a > b
	       : comparison == BPF_JGE ? a >= b
	                               : a & b;
}

static uint32_t load(const struct sock_filter *step, const struct seccomp_data *data, const uint32_t *memory)
{
	uint32_t value = step->k;

	if (BPF_MODE(step->code) == BPF_ABS && step->k <= sizeof *data - sizeof value)
		memcpy(&value, (const char *)data + step->k, sizeof value);
	if (BPF_MODE(step->code) == BPF_MEM)
		return memory[step->k % BPF_MEMWORDS];
	return BPF_MODE(step->code) == BPF_LEN ? sizeof *data : value;
}

uint32_t seccomp_bpf_run(const struct sock_fprog *filter, const struct seccomp_data *data)
{
	uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};

	for (uint64_t at = 0; filter->filter && at < filter->len; at++) {
		const struct sock_filter *step = &filter->filter[at];
		uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;

		switch (BPF_CLASS(step->code)) {
		case BPF_LD:
			a = load(step, data, memory);
			break;
		case BPF_LDX:
			x = load(step, data, memory);
			break;
		case BPF_ST:
			memory[step->k % BPF_MEMWORDS] = a;
			break;
		case BPF_STX:
			memory[step->k % BPF_MEMWORDS] = x;
			break;
		case BPF_ALU:
			a = compute(BPF_OP(step->code), a, operand);
			break;
		case BPF_JMP:
			at += BPF_OP(step->code) == BPF_JA            ? step->k
			      : holds(BPF_OP(step->code), a, operand) ? step->jt
			                                              : step->jf;
			break;
		case BPF_RET:
			return BPF_RVAL(step->code) == BPF_A ? a : step->k;
		default:
			if (BPF_MISCOP(step->code) == BPF_TAX)
				x = a;
			else
				a = x;
		}
	}
	return SECCOMP_RET_ALLOW;
}
