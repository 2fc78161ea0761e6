# The page's source, which tool/formats/html/assets.c builds into the command; its linters; and the viewers that the
# tests open the firefox and speedscope exports with.

PAGE_WEB := tool/formats/html/web

$(BUILD)/obj/tool/formats/html/assets.o: $(wildcard $(PAGE_WEB)/*.js $(PAGE_WEB)/*.css $(PAGE_WEB)/*.html)
# The link-time optimiser cannot see symbols that only the assembler defines.
$(BUILD)/obj/tool/formats/html/assets.o: override CFLAGS += -fno-lto

.PHONY: lint-page viewers
# NODE_PATH lets Debian's eslint run under any node, and not only Debian's own.
lint-page:
	NODE_PATH=/usr/share/nodejs eslint --format unix $(PAGE_WEB)
	tsc --project $(PAGE_WEB)

# From their makers, through npm. Without them, the tests that need them skip.
viewers: $(BUILD)/viewers/installed
$(BUILD)/viewers/installed: mk/page.mk
	@mkdir -p $(@D)
	npm install --prefix $(@D) --no-save --no-audit --no-fund --ignore-scripts --loglevel=error \
		speedscope@1.25.0 @firefox-devtools/profiler-cli@0.10.0
	@touch $@
