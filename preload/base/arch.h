/* Picks the header that holds what differs between CPUs. */
#ifndef SELFPROF_BASE_ARCH_H
#define SELFPROF_BASE_ARCH_H

#if defined(__x86_64__)
#include "base/arch_x86_64.h"
#elif defined(__aarch64__)
#include "base/arch_aarch64.h"
#else
#error "selfprof supports x86-64 and aarch64"
#endif

#endif
