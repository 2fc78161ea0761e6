# `make dist` writes a source archive of the last commit, and `make deb` a Debian package, into the build folder.

ARCHIVE := $(BUILD)/selfprof-$(VERSION).tar.gz

.PHONY: dist deb test-install
dist:
	@[ -e .git ] || { echo 'make dist needs a git checkout; this tree came from an archive' >&2; exit 1; }
	@git diff --quiet HEAD || echo 'The archive leaves out what is not committed.' >&2
	@mkdir -p $(BUILD)
	git archive --prefix=selfprof-$(VERSION)/ -o $(ARCHIVE) HEAD

DEB_FOLDER = $(abspath $(BUILD))/deb
debian_flags = $(1)='$(shell dpkg-buildflags --get $(1))'

deb:
	rm -rf $(DEB_FOLDER)/debian
	$(MAKE) --no-print-directory install BUILD=$(BUILD)/deb DESTDIR=$(DEB_FOLDER)/debian/selfprof PREFIX=/usr \
		LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH) \
		$(foreach flags,CFLAGS CPPFLAGS LDFLAGS,$(call debian_flags,$(flags)))
	sh packaging/deb.sh $(DEB_FOLDER) $(VERSION) $(abspath $(BUILD))

# Builds the project several times over, so `make test` leaves it out.
test-install: all
	@$(PYTEST) test/install $(ONLY)
