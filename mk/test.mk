# The examples and the tests. `make test ONLY='-k labels'` passes options to pytest.

EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard test/unit/*_test.c))

# Examples that call the API are linked with the library; the others are left as any program would be.
$(BUILD)/examples/%: examples/%.c $(BUILD)/libselfprof.so
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -o $@ $< -pthread -L$(BUILD) -Wl,--as-needed,-rpath,'$$ORIGIN/..' -lselfprof -lm

$(BUILD)/test/unit/%: test/unit/%.c $(BUILD)/obj/tool.a $(BUILD)/obj/parts.a
	@mkdir -p $(@D)
	$(COMPILE) $(TOOL_FLAGS) $(LDFLAGS) -o $@ $< $(filter %.a,$^) -lcmocka $(TOOL_LIBS)

.PHONY: examples unit-tests test
examples: $(EXAMPLES)
unit-tests: $(UNIT_TESTS)

PYTEST = SELFPROF_TEST_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -q

test: all examples unit-tests
	@$(PYTEST) $(ONLY)
