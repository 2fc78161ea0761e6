/* The files of tool/formats/html/web, built into the command. Each is one string. */
#ifndef SELFPROF_TOOL_ASSETS_H
#define SELFPROF_TOOL_ASSETS_H

extern const char page_body[];
extern const char page_style[];
extern const char page_modules[]; /* one after another, still with their import lines */
extern const char svg_script[];

#endif
