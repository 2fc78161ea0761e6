# libselfprof.so and libselfprof-heap.so, and archives of their parts for the command and the unit tests.

HEAP_SOURCES := $(wildcard preload/*/heap*.c)
HEAP_OBJECTS := $(HEAP_SOURCES:%.c=$(BUILD)/obj/%.o)
LIB_SOURCES := $(filter-out $(HEAP_SOURCES),$(call sources_in,common preload))
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o)

# Fortified headers would rename the functions that the library overrides.
LIB_FLAGS := -fPIC -fvisibility=hidden -ftls-model=initial-exec -fasynchronous-unwind-tables -U_FORTIFY_SOURCE \
	-ffunction-sections -fdata-sections
# libunwind's headers are needed to build; the library itself is only looked for when a frame needs it.
LIBUNWIND_DIR ?= $(shell $(PKG_CONFIG) --variable=libdir libunwind-generic 2>/dev/null)
LIBUNWIND_FLAGS ?= $(shell $(PKG_CONFIG) --cflags libunwind-generic 2>/dev/null)
$(BUILD)/obj/common/unwind/libunwind.o: LIB_FLAGS += $(LIBUNWIND_FLAGS) -DLIBUNWIND_DIR='"$(LIBUNWIND_DIR)"'
# Overrides and handlers that end in a tail call must leave no frame, however the rest is optimised.
$(BUILD)/obj/preload/overrides/%.o $(BUILD)/obj/preload/signals/%.o: LIB_FLAGS += -O2 -foptimize-sibling-calls
# The compiler may call these after link-time optimisation has dropped what looks unused.
$(BUILD)/obj/common/base/strings.o: LIB_FLAGS += -fno-lto -fno-builtin
# Lazy binding would run the loader inside a signal handler; unloading would leave handlers dangling.
LIB_LDFLAGS := -shared -Wl,--version-script=preload/exports.map,-z,now,-z,nodelete,-z,defs,--as-needed,--sort-section=name

$(BUILD)/obj/common/%.o: common/%.c
	@mkdir -p $(@D)
	$(COMPILE) $(LIB_FLAGS) -c -o $@ $<

$(BUILD)/obj/preload/%.o: preload/%.c
	@mkdir -p $(@D)
	$(COMPILE) -Ipreload $(LIB_FLAGS) -c -o $@ $<

$(BUILD)/libselfprof.so: $(LIB_OBJECTS) preload/exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) $(LIB_LDFLAGS) -Wl,-soname,$(SONAME),-z,noseparate-code -o $@ $(LIB_OBJECTS) -ldl -pthread
	ln -sf libselfprof.so $(BUILD)/$(SONAME)

# A superset: if it only depended on the other, that one's overrides would come after libc's functions.
# It writes to its own table of symbols, so that shares no page with code.
$(BUILD)/libselfprof-heap.so: $(LIB_OBJECTS) $(HEAP_OBJECTS) preload/exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) $(LIB_LDFLAGS) -Wl,-soname,$(@F),-z,separate-code -o $@ $(filter %.o,$^) -ldl -pthread

# The command is better served by libc's string functions.
$(BUILD)/obj/common.a: $(filter-out %/strings.o,$(filter $(BUILD)/obj/common/%,$(LIB_OBJECTS)))
	rm -f $@
	$(AR) rcs $@ $^

# The event API overrides nothing and starts nothing, so the unit tests can link it.
$(BUILD)/obj/event-api.a: $(filter $(BUILD)/obj/preload/api/event/%,$(LIB_OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/libselfprof-node.so: shims/node_log.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -U_FILE_OFFSET_BITS $(LDFLAGS) -shared -Wl,-z,defs,--as-needed -o $@ $< -ldl
