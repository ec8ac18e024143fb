# `make` builds build/callblame and build/callblame.so, and installs nothing.
# `make demo`, `make test`, `make lint`, `make bench` and `make deb` first install what is missing.
# docs/install.md covers `make install` and the variables.

VERSION := 0.3.0
BUILD := build
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla
# Set WERROR=-Werror to make them fatal, as CI does.
WERROR ?=
PYTHON_INCLUDE = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I python3 2>/dev/null))
INCLUDES := -D_GNU_SOURCE -DCB_VERSION='"$(VERSION)"' -Iinclude -Iplugin -iquote . -isystem $(BUILD)/gen \
	$(PYTHON_INCLUDE)
COMPILE = $(CC) -std=gnu11 -pthread -fPIC -fvisibility=hidden $(INCLUDES) $(WARNINGS) $(WERROR) \
	$(CPPFLAGS) $(CFLAGS) $(SANITIZE)
LINK = $(CC) -pthread $(CFLAGS) $(SANITIZE) $(LDFLAGS) -Wl,--as-needed -Wl,-Map=$@.map
LIBS := -lZydis -liberty -lprotobuf-c -lyajl -ldw -lelf -lxxhash -lzstd -llzma -lz

sources = $(if $(1),$(sort $(shell find $(1) -name '*.c')))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

CORE_SOURCES := $(call sources,$(filter-out plugin/hosts/,$(wildcard plugin/*/))) \
	$(wildcard plugin/hosts/*.c)
HOST_SOURCES := $(call sources,$(wildcard plugin/hosts/*/))
CLI_SOURCES := $(call sources,cli)

# Sources that the build writes. Their rules, in mk/, add to these two lists.
GENERATED_SOURCES :=
GENERATED_HEADERS :=

.PHONY: all clean
all: $(BUILD)/callblame $(BUILD)/callblame.so

include $(wildcard mk/gen-*.mk)

CORE := $(BUILD)/libcore.a

# The flags of the last build, rewritten only when they differ, so that a change rebuilds.
FLAGS := $(strip $(CC) $(CPPFLAGS) | $(CFLAGS) $(SANITIZE) | $(LDFLAGS))
ifneq ($(FLAGS),$(file <$(BUILD)/flags))
.PHONY: $(BUILD)/flags
endif
$(BUILD)/flags:
	@mkdir -p $(@D)
	@printf '%s' '$(subst ','\'',$(FLAGS))' >$@

$(BUILD)/obj/%.o: %.c Makefile $(BUILD)/flags | $(GENERATED_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(CORE): $(call objects,$(CORE_SOURCES) $(GENERATED_SOURCES))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/callblame: $(call objects,$(CLI_SOURCES)) $(CORE)
	$(LINK) -o $@ $^ $(LIBS)

# -z defs: Python's symbols are weak, so the same file loads where there is no Python.
$(BUILD)/callblame.so: $(call objects,$(HOST_SOURCES)) $(CORE) plugin/hosts/exports.map
	$(LINK) -shared -Wl,-z,defs -Wl,--version-script=plugin/hosts/exports.map -o $@ \
		$(filter-out %.map,$^) $(LIBS)

clean:
	rm -rf $(BUILD)

include $(filter-out mk/gen-%,$(wildcard mk/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

.DELETE_ON_ERROR:
.SECONDARY:
