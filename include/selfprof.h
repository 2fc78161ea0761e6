/* selfprof's C API. Merely linking the library starts nothing and changes nothing in the program. */
#ifndef SELFPROF_H
#define SELFPROF_H

#include <selfprof/event.h>
#include <selfprof/profile.h>
#include <selfprof/ring.h>

#endif
