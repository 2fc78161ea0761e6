# `make` builds build/libselfprof.so, build/libselfprof-heap.so and build/selfprof. The other targets are in mk/.

ifneq ($(filter deps,$(MAKECMDGOALS)),)
include mk/deps.mk
else

VERSION := 0.1.0
SONAME := libselfprof.so.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
CLANG ?= clang
# Debian's Python modules are installed for the system's interpreter, whatever comes first on PATH.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
# The command and the library find each other by these, so that an installed tree can be moved.
relative_path = $(shell realpath -ms --relative-to='$(1)' '$(2)')
BIN_FROM_LIB := $(call relative_path,$(LIBDIR),$(BINDIR))
LIB_FROM_BIN := $(call relative_path,$(BINDIR),$(LIBDIR))

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wundef $(if $(WERROR),-Werror)
DEFINES := -DSELFPROF_VERSION='"$(VERSION)"' -DSELFPROF_BIN_FROM_LIB='"$(BIN_FROM_LIB)"' \
	-DSELFPROF_LIB_FROM_BIN='"$(LIB_FROM_BIN)"'
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE $(DEFINES) -Iinclude -I. $(WARNINGS)
COMPILE = $(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP

sources_in = $(sort $(shell find $(1) -name '*.c'))

.PHONY: all clean FORCE
.DELETE_ON_ERROR:
all: $(BUILD)/libselfprof.so $(BUILD)/libselfprof-heap.so $(BUILD)/libselfprof-node.so $(BUILD)/selfprof

include mk/library.mk mk/tool.mk
include $(filter-out mk/deps.mk mk/library.mk mk/tool.mk,$(sort $(wildcard mk/*.mk)))

# The stamp is rewritten only when DEFINES change, and only the files that use them depend on it.
DEFINE_USERS := $(shell grep -rlE --include='*.c' 'SELFPROF_(VERSION|BIN_FROM_LIB|LIB_FROM_BIN)' common preload tool)
$(DEFINE_USERS:%.c=$(BUILD)/obj/%.o): $(BUILD)/obj/defines
$(BUILD)/obj/defines: FORCE
	@mkdir -p $(@D)
	@echo $(DEFINES) | cmp -s - $@ || echo $(DEFINES) >$@

clean:
	rm -rf $(BUILD)

# Builds with other flags have folders of their own in here, and read their own.
-include $(shell find $(addprefix $(BUILD)/,obj examples test bench) -name '*.d' 2>/dev/null)

endif
