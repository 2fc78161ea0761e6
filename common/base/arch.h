/* Picks the header that holds what differs between CPUs. */
#ifndef SELFPROF_BASE_ARCH_H
#define SELFPROF_BASE_ARCH_H

#include <elf.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

/* The arch_code_* functions get a pointer into a copy of the code with this much on either side. */
#define ARCH_CODE_WINDOW 16

enum arch_call { ARCH_NO_CALL, ARCH_INDIRECT_CALL, ARCH_DIRECT_CALL };

#if defined(__x86_64__)
#include "common/base/arch_x86_64.h"
#elif defined(__aarch64__)
#include "common/base/arch_aarch64.h"
#else
#error "selfprof supports x86-64 and aarch64"
#endif

#ifndef ARCH_HANDLER
#define ARCH_HANDLER
#endif

#endif
