# `make pythons` has micromamba install each CPython that the tests know, from conda-forge. One that it cannot
# get is left out, and its tests skip. A `t` is a free-threaded build.

PYTHON_VERSIONS := 3.9 3.10 3.11.0 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15 3.15t
python_package = python=$(1:t=).*$(if $(filter %t,$(1)),=*_cp$(subst .,,$(1)))

.PHONY: pythons
pythons: $(PYTHON_VERSIONS:%=$(BUILD)/pythons/%)

$(BUILD)/pythons/%:
	@micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge --override-channels \
		'$(call python_package,$*)' >/dev/null 2>&1 || { rm -rf $@; echo "micromamba did not install Python $*."; }
