# `make` builds build/libselfprof.so and build/selfprof. The other targets are in mk/.

VERSION := 0.1.0
SONAME := libselfprof.so.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
# Debian's Python modules are installed for the system's interpreter, whatever comes first on PATH.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wundef $(if $(WERROR),-Werror)
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -DSELFPROF_VERSION='"$(VERSION)"' -Iinclude -Ipreload $(WARNINGS)
COMPILE = $(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP

sources_in = $(sort $(shell find $(1) -name '*.c'))

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(BUILD)/libselfprof.so $(BUILD)/selfprof

include mk/library.mk mk/tool.mk
include $(filter-out mk/library.mk mk/tool.mk,$(sort $(wildcard mk/*.mk)))

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
