# The examples and the tests. `make test ONLY='-k labels'` passes options to pytest.

EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard test/unit/*_test.c))

# Examples that call the API are linked with the library; the others are left as any program would be.
$(BUILD)/examples/%: examples/%.c $(BUILD)/libselfprof.so
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -o $@ $< -pthread -L$(BUILD) -Wl,--as-needed,-rpath,'$$ORIGIN/..' -lselfprof -lm

$(BUILD)/test/unit/%: test/unit/%.c $(BUILD)/obj/tool.a $(BUILD)/obj/event-api.a $(BUILD)/obj/common.a
	@mkdir -p $(@D)
	$(COMPILE) $(TOOL_FLAGS) -Ipreload $(LDFLAGS) -o $@ $< $(filter %.a,$^) -lcmocka $(TOOL_LIBS)

.PHONY: examples unit-tests test test-hosts test-suites test-suites-quick test-units test-sanitize check-clang
examples: $(EXAMPLES)
unit-tests: $(UNIT_TESTS)

PYTEST = SELFPROF_TEST_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -q

# More workers than CPUs would only make the sampled figures noisier.
WORKERS ?= $(shell n=$$(nproc); echo $$((n < 8 ? n : 8)))
IN_PARALLEL = $(if $(filter 0 1,$(WORKERS)),,-n $(WORKERS))

test: all examples unit-tests
	@$(PYTEST) $(IN_PARALLEL) $(ONLY)

test-hosts: all
	@$(PYTEST) $(IN_PARALLEL) test/library/test_hosts.py -m '' $(ONLY)

# What has passed with this library is kept in $(BUILD)/suites, so a second run takes up where the first ended.
test-suites: all
	@$(PYTEST) $(IN_PARALLEL) test/suites $(ONLY)

test-suites-quick: all
	@$(PYTEST) $(IN_PARALLEL) test/suites -m quick $(ONLY)

test-units: unit-tests
	@$(PYTEST) test/unit $(ONLY)

# One instrumented build serves the unit tests and the fuzzers.
SANITIZERS := -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED = --no-print-directory BUILD=$(BUILD)/sanitize CC=$(CLANG) CFLAGS='-O1 -g $(SANITIZERS)'
# GLib's own allocator would hide mistakes from AddressSanitizer.
SANITIZER_SETTINGS := G_SLICE=always-malloc UBSAN_OPTIONS=print_stacktrace=1

test-sanitize:
	@$(SANITIZER_SETTINGS) $(MAKE) $(SANITIZED) test-units

check-clang:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/clang CC=$(CLANG) WERROR=1 all examples unit-tests
