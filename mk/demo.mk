# `make demo` profiles a small slow program, and shows its report.

.PHONY: demo
demo: all $(BUILD)/examples/slow
	@rm -rf $(BUILD)/demo
	$(BUILD)/selfprof record -o $(BUILD)/demo -- $(BUILD)/examples/slow 2>&1
