/* Seccomp filters for the hosts that sandbox themselves. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* `listed` is the verdict on these calls, and `others` on the rest. */
static inline void install_filter(const int *calls, unsigned count, unsigned listed, unsigned others)
{
	struct sock_filter rules[32] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};

	for (unsigned i = 0; i < count; i++)
		rules[1 + i] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], count - i, 0);
	rules[count + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
	rules[count + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count + 3, rules}) == 0);
}
