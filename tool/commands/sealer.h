/* Writes the names of a dump's addresses into the dump. */
#ifndef SELFPROF_TOOL_SEALER_H
#define SELFPROF_TOOL_SEALER_H

#include "symbols/symbols.h"
#include <glib.h>

enum sealing {
	SEALING_DONE,    /* or there was nothing to do */
	SEALING_RUNNING, /* the dump is still being written, and was left alone */
	SEALING_FAILED,  /* with an error; the dump reads as it did */
};

/* `hurried` leaves out dumps that are sealed already, are being sealed, or are another host's. */
enum sealing seal_dump(struct symbols *symbols, const char *path, bool hurried, GError **error);

#endif
