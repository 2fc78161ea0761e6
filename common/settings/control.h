/* How `selfprof ctl FOLDER` reaches processes that have yet to start: a symbolic link in the run's folder,
 * named for the run's id, whose target is one of two words. */
#ifndef SELFPROF_SETTINGS_CONTROL_H
#define SELFPROF_SETTINGS_CONTROL_H

#define CONTROL_LINK ".control-%lx"
#define CONTROL_STARTED "started"
#define CONTROL_STOPPED "stopped"

#endif
