# `make fuzz FUZZ_SECONDS=600` runs each libFuzzer target for that long; `make fuzz-NAME` runs one, and
# `make fuzzer-NAME` only builds it. Finds are kept in build/sanitize/corpus, failures in build/sanitize/crashes.

FUZZ_SECONDS ?= 10
FUZZ_SEED ?= 1
FUZZERS := $(patsubst test/fuzz/%_fuzz.c,%,$(wildcard test/fuzz/*_fuzz.c))

.PHONY: fuzz
fuzz:
	@$(MAKE) $(SANITIZED) $(FUZZERS:%=run-fuzzer-%)

fuzz-%: FORCE
	@$(MAKE) $(SANITIZED) run-fuzzer-$*

fuzzer-%: FORCE
	@$(MAKE) $(SANITIZED) $(BUILD)/sanitize/test/fuzz/$*_fuzz

# The rest is for the instrumented build.

FUZZER_PROGRAMS := $(FUZZERS:%=$(BUILD)/test/fuzz/%_fuzz)

$(FUZZER_PROGRAMS): $(BUILD)/%: %.c $(BUILD)/obj/tool.a $(BUILD)/obj/common.a
	@mkdir -p $(@D)
	$(COMPILE) -fsanitize=fuzzer $(TOOL_FLAGS) $(LDFLAGS) -o $@ $< $(filter %.a,$^) $(TOOL_LIBS)

run-fuzzer-%: $(BUILD)/test/fuzz/%_fuzz
	@mkdir -p $(BUILD)/corpus/$* $(BUILD)/crashes
	@$(SANITIZER_SETTINGS) $< -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -timeout=20 -rss_limit_mb=2048 \
		-artifact_prefix=$(BUILD)/crashes/$*- $(FUZZ_FLAGS) $(BUILD)/corpus/$* $(wildcard test/fuzz/seeds/$*) \
		>$(BUILD)/corpus/$*.log 2>&1 || { tail -n 80 $(BUILD)/corpus/$*.log; exit 1; }
	@echo "fuzz $*: $$(tail -n 1 $(BUILD)/corpus/$*.log)"
