# `make test-aarch64` cross-compiles the library and runs hosts under qemu-user. ONLY passes options to pytest.

AARCH64_UNWIND := $(abspath $(BUILD))/aarch64/libunwind

.PHONY: aarch64 test-aarch64
# With branch protection, as distributions build it.
aarch64: $(AARCH64_UNWIND)/unpacked
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/aarch64 WERROR=1 CC=aarch64-linux-gnu-gcc \
		CFLAGS='-O2 -g -mbranch-protection=standard' LIBUNWIND_DIR=$(AARCH64_UNWIND)/usr/lib/aarch64-linux-gnu \
		LIBUNWIND_FLAGS='-isystem $(AARCH64_UNWIND)/usr/include/aarch64-linux-gnu' $(BUILD)/aarch64/libselfprof.so

$(AARCH64_UNWIND)/unpacked:
	@sh scripts/unpack.sh $(@D) arm64 libunwind-dev libunwind8
	@touch $@

test-aarch64: aarch64 $(BUILD)/selfprof
	@$(PYTEST) test/aarch64 $(ONLY)

$(BUILD)/lint/test/aarch64/%.ok: BASE_FLAGS += --target=aarch64-linux-gnu -march=armv8.2-a+sve
