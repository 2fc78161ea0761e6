# `make abi-check` fails if the selfprof_* API would break a program built against packaging/libselfprof.abi.
# `make abi-baseline` rewrites that file. Growth at the end of an options struct is safe, but needs that too:
# abidiff cannot excuse it without excusing every other change to the struct.

ABI_BASELINE := packaging/libselfprof.abi
ABI_CURRENT := $(BUILD)/abi/libselfprof.abi

# Always the same compiler and flags, and nothing of the machine, so that only the source shows.
$(ABI_CURRENT): FORCE
	@$(MAKE) --no-print-directory BUILD=$(@D) CC=gcc CFLAGS='-O1 -g' CPPFLAGS= LDFLAGS= $(@D)/libselfprof.so
	abidw --suppressions packaging/abi-scope.ini --headers-dir include --drop-private-types \
		--drop-undefined-syms --no-architecture --no-comp-dir-path --no-corpus-path --no-elf-needed \
		--no-parameter-names --no-show-locs --type-id-style hash --out-file $@ $(@D)/libselfprof.so

.PHONY: abi-check abi-baseline
abi-check: $(ABI_CURRENT)
	abidiff --no-added-syms --no-default-suppression $(ABI_BASELINE) $<

abi-baseline: $(ABI_CURRENT)
	cp $< $(ABI_BASELINE)
