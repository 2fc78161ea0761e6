# `make deps [GOAL...]` installs what is missing for building and for those goals. The goals then run in a
# second make, so that nothing starts early under -j or looks for a package before it is there.

LATER_GOALS := $(filter-out deps,$(MAKECMDGOALS))

.PHONY: deps after-deps $(LATER_GOALS)
deps:
	@sh scripts/deps.sh $(LATER_GOALS)
	@$(if $(filter test,$(LATER_GOALS)),$(MAKE) -s viewers || echo "Going on without the viewers from npm.")

after-deps: deps
	@$(MAKE) --no-print-directory $(LATER_GOALS)

$(LATER_GOALS): after-deps
	@:
