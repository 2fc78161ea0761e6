# `make test-kernels` runs the hosts on other kernels under qemu, and under gVisor. `make test-kernels-quick` is the
# part that fits CI. ONLY passes options to pytest. test/kernels/machines.py lists the machines, and fetches each
# into $(BUILD)/kernels when a test first needs it.

.PHONY: test-kernels test-kernels-quick kernels-libraries
test-kernels-quick: KERNELS_PART := -m 'not thorough'
test-kernels test-kernels-quick: kernels-libraries
	@$(PYTEST) test/kernels $(KERNELS_PART) $(ONLY)

kernels-libraries: all
	@! command -v aarch64-linux-gnu-gcc >/dev/null || $(MAKE) --no-print-directory aarch64
