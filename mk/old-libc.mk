# `make test-old-libc` builds the library against glibc 2.28 and runs the hosts and a short soak on it. It needs
# micromamba, x86-64 and a checkout that any user can read. ONLY passes options to pytest.

OLD_LIBC := $(abspath $(BUILD))/old-libc

.PHONY: test-old-libc
ifeq ($(shell command -v micromamba),)
test-old-libc:
	@echo "Skipped: glibc 2.28 comes from conda-forge, and micromamba is not installed."
else
test-old-libc: $(OLD_LIBC)/wrappers/g++ $(BUILD)/selfprof
	@$(MAKE) --no-print-directory BUILD=$(OLD_LIBC) WERROR=1 CC=$(OLD_LIBC)/wrappers/gcc \
		$(OLD_LIBC)/libselfprof.so $(OLD_LIBC)/libselfprof-heap.so
	@ln -sf ../selfprof $(OLD_LIBC)/selfprof
	@PATH="$(OLD_LIBC)/wrappers:$$PATH" $(MAKE) --no-print-directory BUILD=$(OLD_LIBC) run-old-hosts
endif

.PHONY: run-old-hosts
# The hosts left out call what glibc or Linux added later, or need more locked memory with it than a user has.
run-old-hosts:
	@SOAK_SECONDS=20 $(PYTEST) test/library/test_hosts.py test/soak \
		-k 'not (close_all or own_altstack or sigio_with_info or unnoticed or user_dispatch or locks_memory)' $(ONLY)

$(OLD_LIBC)/wrappers/g++: scripts/old-libc.sh
	@sh scripts/old-libc.sh $(OLD_LIBC)
