/* The assembler reads the files, so a build needs no other tool and works for any target. The paths are
 * from the top of the tree, where make runs. */
#include "formats/html/assets.h"

#define FILE_TEXT(name) ".incbin \"tool/formats/html/web/" name "\"\n"
#define ASSET(symbol, files)                                                                           \
	__asm__(".pushsection .rodata\n.global " #symbol "\n.hidden " #symbol "\n" #symbol ":\n" files \
	        ".byte 0\n.popsection")

ASSET(page_body, FILE_TEXT("page.html"));
ASSET(page_style, FILE_TEXT("page.css"));
ASSET(svg_script, FILE_TEXT("svg-zoom.js"));

/* A module comes after those that it imports. */
/* clang-format off */
ASSET(page_modules,
      FILE_TEXT("data.js") FILE_TEXT("state.js") FILE_TEXT("text.js") FILE_TEXT("dom.js") FILE_TEXT("names.js")
      FILE_TEXT("frames.js") FILE_TEXT("sums.js") FILE_TEXT("search.js") FILE_TEXT("own.js")
      FILE_TEXT("pickers.js") FILE_TEXT("header.js") FILE_TEXT("address.js")
      FILE_TEXT("boxes.js") FILE_TEXT("flame.js")
      FILE_TEXT("table.js") FILE_TEXT("tables.js") FILE_TEXT("waits.js") FILE_TEXT("details.js")
      FILE_TEXT("source.js") FILE_TEXT("lanes.js") FILE_TEXT("memory.js")
      FILE_TEXT("timeline.js") FILE_TEXT("range.js")
      FILE_TEXT("main.js"));
/* clang-format on */
