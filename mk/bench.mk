# `make bench [ONLY='sample startup'] [ROUNDS=N] [WITHOUT='perf gperftools']`: see docs/performance.md.

BENCH_HOSTS := $(addprefix $(BUILD)/bench/,spin launch calls pool split inlined strings code-1 code-100000 \
	empty.so backtrace.so)
# The hosts are built alike whatever the library is built with, as distributions build: no frame pointers.
BENCH_COMPILE = $(CC) $(BASE_FLAGS) -Itest/hosts -Wno-unused-function -O2 -g \
	-fomit-frame-pointer -fno-optimize-sibling-calls -MMD -MP -pthread

$(BUILD)/bench/%: test/bench/%.c
	@mkdir -p $(@D)
	$(BENCH_COMPILE) -fPIE -pie -o $@ $< -ldl

$(BUILD)/bench/%: test/bench/%.cc
	@mkdir -p $(@D)
	$(CXX) -Wall -Wextra $(if $(WERROR),-Werror) -O2 -g -pthread -o $@ $<

$(BUILD)/bench/code-1 $(BUILD)/bench/code-100000: $(BUILD)/bench/code-%: test/bench/code.c
	@mkdir -p $(@D)
	$(BENCH_COMPILE) -DFUNCTIONS=$* -o $@ $<

$(BUILD)/bench/backtrace.so: BENCH_FLAGS = -DTIME_LIBUNWIND $(shell $(PKG_CONFIG) --cflags --libs libunwind)
$(BUILD)/bench/empty.so $(BUILD)/bench/backtrace.so: test/bench/empty.c
	@mkdir -p $(@D)
	$(BENCH_COMPILE) -shared -fPIC -Wl,-z,now -o $@ $< $(BENCH_FLAGS) -ldl

.PHONY: bench bench-hosts lint-bench
bench-hosts: all $(BENCH_HOSTS)

# Standard output holds the tables alone.
bench:
	@$(MAKE) --no-print-directory -s bench-hosts >&2
	@SELFPROF_TEST_BUILD=$(abspath $(BUILD)) PYTHONPATH=test/support $(PYTHON) -B test/bench/bench.py \
		$(if $(ROUNDS),--rounds $(ROUNDS)) $(addprefix --without ,$(WITHOUT)) $(ONLY)

lint-python: lint-bench
lint-bench:
	mypy --cache-dir $(BUILD)/lint/mypy $(wildcard test/bench/*.py)
