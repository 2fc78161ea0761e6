/* The one variable of sys.h. */
#include "base/sys.h"

bool sys_maps_are_locked;
