/* Leaves frames out of every sample's stack, for --frames, --hide and --show. Their weight goes to the
 * caller, so totals stay. */
#ifndef SELFPROF_TOOL_FRAMES_H
#define SELFPROF_TOOL_FRAMES_H

#include "profile/profile.h"

enum frames_choice { FRAMES_DEFAULT, FRAMES_ALL, FRAMES_MINE, FRAMES_SCRIPT };

/* The root of a stack that has no frame of the user's, under FRAMES_MINE. */
#define OTHER_CODE "[other code]"

bool frames_parse(const char *text, enum frames_choice *choice, GError **error);

/* Either list may be NULL. Ownership must be settled. */
bool profile_choose_frames(struct profile *profile, enum frames_choice choice, char *const *hide,
                           char *const *show, GError **error);

#endif
