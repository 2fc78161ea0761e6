# The selfprof command.

TOOL_PACKAGES := glib-2.0 libelf libdw zlib jansson libdeflate
TOOL_FLAGS = -Itool $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(TOOL_PACKAGES)))
TOOL_LIBS = $(shell $(PKG_CONFIG) --libs $(TOOL_PACKAGES)) -liberty -lm -ldl -pthread
TOOL_SOURCES := $(call sources_in,tool)
TOOL_OBJECTS := $(TOOL_SOURCES:%.c=$(BUILD)/obj/%.o)

$(BUILD)/obj/tool/%.o: tool/%.c
	@mkdir -p $(@D)
	$(COMPILE) $(TOOL_FLAGS) -c -o $@ $<

$(BUILD)/obj/tool.a: $(filter-out %/commands/main.o,$(TOOL_OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/selfprof: $(TOOL_OBJECTS) $(BUILD)/obj/common.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(TOOL_LIBS)
