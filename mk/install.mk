# make install, make uninstall and make deb. The parts find one another by relative paths, so the
# layout under PREFIX is fixed and the tree can be moved.

.PHONY: install uninstall deb

PREFIX ?= /usr/local
INSTALL ?= install
SCDOC ?= scdoc

TREE = $(DESTDIR)$(PREFIX)
MANUAL := share/man/man1/callblame.1
COMPLETION := share/bash-completion/completions/callblame

$(BUILD)/callblame.1: docs/callblame.1.scd Makefile
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< | $(SCDOC) >$@

# What tests/e2e/manual.bats holds the manual against.
$(BUILD)/interface: $(call objects,tests/programs/interface.c $(filter-out %/main.c,$(CLI_SOURCES))) \
		$(CORE)
	$(LINK) -o $@ $^ $(LIBS)

# Not beside callblame.so, which Python would import in its place.
$(BUILD)/install/callblame.py: scripts/callblame.py mk/install.mk
	@mkdir -p $(@D)
	sed 's|^PLUGIN = .*|PLUGIN = "../../lib/callblame/callblame.so"|' $< >$@

# The manual is installed as one folder, so the links into docs/ lose that prefix.
TOP_PAGES := $(addprefix $(BUILD)/install/,README.md CHANGELOG.md)
$(TOP_PAGES): $(BUILD)/install/%: % mk/install.mk
	@mkdir -p $(@D)
	sed 's|](docs/|](|g' $< >$@

install: all $(BUILD)/callblame.1 $(BUILD)/install/callblame.py $(TOP_PAGES)
	$(INSTALL) -D -m 755 $(BUILD)/callblame "$(TREE)/bin/callblame"
	$(INSTALL) -D -m 644 -t "$(TREE)/lib/callblame" $(BUILD)/callblame.so $(RECORDER)
	$(INSTALL) -D -m 644 $(BUILD)/install/callblame.py "$(TREE)/share/callblame/callblame.py"
	$(INSTALL) -D -m 644 $(BUILD)/callblame.1 "$(TREE)/$(MANUAL)"
	$(INSTALL) -D -m 644 scripts/completion.bash "$(TREE)/$(COMPLETION)"
	$(INSTALL) -D -m 644 -t "$(TREE)/share/doc/callblame" LICENSE $(TOP_PAGES) callblame.env.example \
		$(wildcard docs/*.md docs/*.png docs/*.supp)
	$(INSTALL) -D -m 644 -t "$(TREE)/share/doc/callblame/examples" $(wildcard examples/*)

# Whole folders, since Python leaves a __pycache__ beside the loader.
uninstall:
	rm -f "$(TREE)/bin/callblame" "$(TREE)/$(MANUAL)" "$(TREE)/$(COMPLETION)"
	rm -rf "$(TREE)/lib/callblame" "$(TREE)/share/callblame" "$(TREE)/share/doc/callblame"

deb:
	@scripts/setup.sh deb
	@packaging/deb.sh $(VERSION) $(BUILD)
