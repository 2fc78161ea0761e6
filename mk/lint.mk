# `make lint` checks all the code in the tree; `make format` rewrites the C.

CODE_FOLDERS := $(wildcard common examples include packaging preload scripts shims test tool)
code_named = $(sort $(shell find $(CODE_FOLDERS) -name '$(1)'))
C_HEADERS := $(call code_named,*.h)
C_SOURCES := $(call code_named,*.c)
C_FILES = $(C_HEADERS) $(C_SOURCES) $(call code_named,*.cc)
TYPED_PYTHON = $(filter-out test/%,$(call code_named,*.py))

.PHONY: lint lint-format lint-tidy lint-python lint-shell format
lint: lint-format lint-python lint-shell lint-page lint-tidy

format:
	@clang-format -i $(C_FILES)

lint-format:
	@clang-format --dry-run -Werror $(C_FILES)

# clang-tidy is slow, so each file that passes leaves a stamp.
lint-tidy: $(C_SOURCES:%=$(BUILD)/lint/%.ok)
$(BUILD)/lint/%.ok: % $(C_HEADERS) $(wildcard .clang-tidy */.clang-tidy */*/.clang-tidy)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(BASE_FLAGS) $(TOOL_FLAGS) -Ipreload -Itest/hosts >$@.log 2>&1 || \
		{ grep -A 2 error: $@.log; echo "The whole report is in $@.log"; exit 1; }
	@mv $@.log $@

lint-python:
	flake8 $(CODE_FOLDERS)
	$(if $(TYPED_PYTHON),mypy --cache-dir $(BUILD)/lint/mypy $(TYPED_PYTHON))

lint-shell:
	shellcheck .ci/run $(call code_named,*.sh) $(call code_named,*.bash)
