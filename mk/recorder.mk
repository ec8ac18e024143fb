# The library that `run` loads into the program. It runs there with no sanitizer, and on x86-64
# with no help from libc. The portable one is what other machines get; the tests build it here too.

RECORDER_SOURCES := $(wildcard recorder/*.c) plugin/binary/unwind_rules.c \
	$(addprefix plugin/sources/recorder/,launch.c units.c)
RECORDER_HEADERS := $(wildcard recorder/*.h recorder/*/*.h) include/callblame/recorder.h \
	include/callblame/hook.h include/callblame/mapping_log.h \
	plugin/binary/unwind_rules.h $(addprefix plugin/sources/recorder/,launch.h system.h units.h)
RECORDER_KIND := $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),x86_64,portable)

# With no vector registers, gcc would clear a small struct by a slow string instruction.
RECORDER_FLAGS_x86_64 = -mgeneral-regs-only -mcx16 -ffreestanding -fcf-protection=none \
	$(if $(findstring clang,$(shell $(CC) --version)),,-mstringop-strategy=unrolled_loop)
RECORDER_FLAGS_portable := -static-libgcc $(if $(filter x86_64,$(RECORDER_KIND)),-mcx16)

# $(call link_recorder,KIND)
link_recorder = $(CC) -std=gnu11 -fPIC -fvisibility=hidden $(INCLUDES) $(WARNINGS) $(WERROR) \
	$(CPPFLAGS) $(filter-out -fsanitize% -pg,$(CFLAGS)) -U_FORTIFY_SOURCE -fno-stack-protector \
	-fasynchronous-unwind-tables $(RECORDER_FLAGS_$(1)) $(LDFLAGS) -flto -shared \
	-Wl,-z,initfirst,-z,now,-z,defs -o $@ $(filter %.c %.S,$^)

$(BUILD)/callblame-recorder.so: $(RECORDER_SOURCES) $(wildcard recorder/$(RECORDER_KIND)/*) \
		$(RECORDER_HEADERS) mk/recorder.mk $(BUILD)/flags
	$(call link_recorder,$(RECORDER_KIND))

$(BUILD)/portable/callblame-recorder.so: $(RECORDER_SOURCES) $(wildcard recorder/portable/*) \
		$(RECORDER_HEADERS) mk/recorder.mk $(BUILD)/flags
	@mkdir -p $(@D)
	$(call link_recorder,portable)

# For the tests: a recorder that holds every stack against libgcc's.
$(BUILD)/checked/callblame-recorder.so: $(RECORDER_SOURCES) $(wildcard recorder/x86_64/*) \
		tests/programs/unwinder_check.c $(RECORDER_HEADERS) mk/recorder.mk $(BUILD)/flags
	@mkdir -p $(@D)
	$(call link_recorder,x86_64) -fno-lto -static-libgcc -Wl,--wrap=cb_stack_find

# The unit tests link the recorder's files themselves, so that sanitizers can see into them.
RIG_TESTS := $(addprefix unit/recorder/,blocks_test heap_test tree_test units_test)
RECORDER_TESTS := $(RIG_TESTS) unit/recorder/sandbox_test
UNIT_TESTS += $(RECORDER_TESTS)

$(BUILD)/obj/recorder/heap.o: COMPILE += $(filter -mcx16,$(RECORDER_FLAGS_portable))

$(addprefix $(BUILD)/,$(RIG_TESTS)): $(call objects,$(addprefix plugin/base/,error.c util.c) \
	$(addprefix recorder/,blocks.c heap.c memory.c shared.c thread.c tree.c) \
	$(addprefix plugin/sources/recorder/,shared_file.c trees.c units.c))
$(BUILD)/unit/recorder/sandbox_test: $(call objects,recorder/sandbox.c)

$(addprefix $(BUILD)/,$(RECORDER_TESTS)): $(BUILD)/%: $(BUILD)/obj/tests/%.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lcmocka
