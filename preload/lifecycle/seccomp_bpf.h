/* Runs a seccomp filter, as the kernel would. */
#ifndef SELFPROF_LIFECYCLE_SECCOMP_BPF_H
#define SELFPROF_LIFECYCLE_SECCOMP_BPF_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdint.h>

/* The filter's verdict. One that the kernel would refuse to install allows everything. */
uint32_t seccomp_bpf_run(const struct sock_fprog *filter, const struct seccomp_data *data);

#endif
