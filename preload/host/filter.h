/* Runs a seccomp filter, as the kernel would. */
#ifndef SELFPROF_HOST_FILTER_H
#define SELFPROF_HOST_FILTER_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdint.h>

/* The filter's verdict. One that the kernel would refuse to install allows everything. */
uint32_t filter_run(const struct sock_fprog *filter, const struct seccomp_data *data);

#endif
