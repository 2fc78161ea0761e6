# `make install` and `uninstall`; docs/install.md has the variables. PREFIX, BINDIR and LIBDIR are in the Makefile.

INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/selfprof
PKGCONFIGDIR ?= $(LIBDIR)/pkgconfig
COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions
INSTALL ?= install
LDCONFIG ?= ldconfig
# Outside /usr, a program linked through pkg-config would otherwise not find the library when it runs.
RPATH ?= $(if $(filter /usr /usr/,$(PREFIX)),,yes)
rpath_flag := -Wl,-rpath,$${libdir}

# Some shells leave the tilde in PREFIX=~/.local, and the quotes here would make a folder of that name.
check_tilde = $(if $(filter ~%,$(PREFIX) $(DESTDIR) $(BINDIR) $(LIBDIR)),$(error write $$HOME in place of ~))

LIBRARY_FILE := libselfprof.so.$(VERSION)
BESIDE_LIBRARY := libselfprof-heap.so libselfprof-node.so
HEADERS := $(wildcard include/selfprof/*.h)
MANUAL := $(wildcard README.md env.md docs/*.md docs/*.svg docs/*.png examples/*.c) LICENSE

.PHONY: man install uninstall
man: $(BUILD)/man/stamp
$(BUILD)/man/stamp: $(BUILD)/selfprof $(wildcard packaging/man/*) docs/api.md docs/events.md env.md
	sh packaging/man/make.sh $(@D) $(VERSION) $(EMULATOR) $(BUILD)/selfprof
	@touch $@

refresh_loader = if [ -z '$(DESTDIR)' ] && [ "$$(id -u)" = 0 ]; then $(LDCONFIG) || true; fi

# `install` replaces a file rather than writing into it, so a program that has the old library runs on.
install: all man
	$(check_tilde)
	$(INSTALL) -D -m 755 $(BUILD)/selfprof '$(DESTDIR)$(BINDIR)/selfprof'
	$(INSTALL) -D -m 644 $(BUILD)/libselfprof.so '$(DESTDIR)$(LIBDIR)/$(LIBRARY_FILE)'
	$(INSTALL) -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(BESIDE_LIBRARY:%=$(BUILD)/%)
	ln -sf $(LIBRARY_FILE) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libselfprof.so'
	$(INSTALL) -D -m 644 include/selfprof.h '$(DESTDIR)$(INCLUDEDIR)/selfprof.h'
	$(INSTALL) -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)/selfprof' $(HEADERS)
	$(INSTALL) -D -m 644 packaging/completion.bash '$(DESTDIR)$(COMPLETIONDIR)/selfprof'
	sed -e 's|@PREFIX@|$(call relative_path,$(PKGCONFIGDIR),$(PREFIX))|' \
		-e 's|@LIBDIR@|$(call relative_path,$(PKGCONFIGDIR),$(LIBDIR))|' \
		-e 's|@INCLUDEDIR@|$(call relative_path,$(PKGCONFIGDIR),$(INCLUDEDIR))|' \
		-e 's|@VERSION@|$(VERSION)|' -e 's|@RPATH@|$(if $(RPATH),$(rpath_flag) )|' packaging/selfprof.pc.in | \
		$(INSTALL) -D -m 644 /dev/stdin '$(DESTDIR)$(PKGCONFIGDIR)/selfprof.pc'
	for folder in $(BUILD)/man/man*; do \
		$(INSTALL) -D -m 644 -t '$(DESTDIR)$(MANDIR)'/$${folder##*/} $$folder/* || exit; done
	for page in $(MANUAL); do $(INSTALL) -D -m 644 $$page '$(DESTDIR)$(DOCDIR)'/$$page || exit; done
	@$(refresh_loader)

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/selfprof' '$(DESTDIR)$(INCLUDEDIR)/selfprof.h' \
		'$(DESTDIR)$(PKGCONFIGDIR)/selfprof.pc' '$(DESTDIR)$(COMPLETIONDIR)/selfprof' \
		$(foreach file,$(LIBRARY_FILE) $(SONAME) libselfprof.so $(BESIDE_LIBRARY),'$(DESTDIR)$(LIBDIR)/$(file)') \
		'$(DESTDIR)$(MANDIR)'/man1/selfprof.1 '$(DESTDIR)$(MANDIR)'/man[17]/selfprof-*.[17] \
		'$(DESTDIR)$(MANDIR)'/man3/libselfprof.3
	for file in $(HEADERS:include/%=%); do rm -f '$(DESTDIR)$(INCLUDEDIR)'/$$file; done
	for file in $(MANUAL); do rm -f '$(DESTDIR)$(DOCDIR)'/$$file; done
	@for folder in '$(DESTDIR)$(INCLUDEDIR)/selfprof' '$(DESTDIR)$(DOCDIR)'/docs '$(DESTDIR)$(DOCDIR)'/examples \
		'$(DESTDIR)$(DOCDIR)'; do [ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done
	@$(refresh_loader)
