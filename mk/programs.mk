# Slow tests, on real programs. `make test-programs` installs what it needs; ONLY passes options to pytest.
# RECORDER_SECONDS and RECORDER_KEEP_KB size the test of the flight recorder under redis-server.

.PHONY: test-programs
test-programs:
	@sh scripts/deps.sh $@
	@$(MAKE) --no-print-directory all $(if $(wildcard /usr/sbin/nginx),,$(BUILD)/nginx/usr/sbin/nginx) \
		$(BUILD)/postgresql/usr $(BUILD)/libunwind-1.8/usr
	@PATH="$$PATH:$(abspath $(BUILD))/nginx/usr/sbin" $(PYTEST) test/real $(ONLY)

# Unpacked, since installing it would start a web server on port 80.
$(BUILD)/nginx/usr/sbin/nginx:
	@sh scripts/unpack.sh $(BUILD)/nginx native nginx || echo "Going on without nginx."

$(BUILD)/postgresql/usr:
	@sh scripts/unpack.sh $(@D) native postgresql/depends postgresql-client/depends || \
		echo "Going on without PostgreSQL."

$(BUILD)/libunwind-1.8/usr:
	@sh scripts/unpack.sh -s trixie $(@D) native libunwind8 || echo "Going on without libunwind 1.8."

# test/soak/test_soak.py lists its variables: SOAK_SECONDS (600), SOAK_SEED and others.
.PHONY: soak
soak: all
	@$(PYTEST) -s --tb=short test/soak
