# The library that `run` loads into the program. It runs there with no sanitizer, and with no help
# from libc. A machine that has no folder in recorder/ has no recorder.

TRIPLET := $(shell $(CC) -dumpmachine 2>/dev/null)
MACHINE := $(if $(filter x86_64-%,$(TRIPLET)),x86_64,$(if $(filter aarch64-%,$(TRIPLET)),arm64))
RECORDER := $(if $(MACHINE),$(BUILD)/callblame-recorder.so)
all: $(RECORDER)

RECORDER_SOURCES := $(wildcard recorder/*.c recorder/lost/*.c recorder/$(MACHINE)/*.[cS]) \
	$(wildcard plugin/binary/unwind_*.c) $(addprefix plugin/sources/recorder/,launch.c units.c)
RECORDER_HEADERS := $(wildcard recorder/*.h recorder/*/*.h) include/callblame/recorder.h \
	include/callblame/reaping.h include/callblame/hook.h include/callblame/scan.h include/callblame/sample_weight.h include/callblame/mapping_log.h \
	$(wildcard plugin/binary/unwind_*.h) $(addprefix plugin/sources/recorder/,launch.h system.h units.h)

# With no vector registers, gcc would clear a small struct by a slow string instruction.
RECORDER_FLAGS_x86_64 = -mgeneral-regs-only -mcx16 -ffreestanding -fcf-protection=none \
	$(if $(findstring clang,$(shell $(CC) --version)),,-mstringop-strategy=unrolled_loop)
# The atomics that libgcc would supply ask libc about the processor. BTI would cover the handler.
RECORDER_FLAGS_arm64 := -mgeneral-regs-only -mno-outline-atomics -ffreestanding \
	-mbranch-protection=none

# Makefile holds the version, and the recorder starts only for a command of the same one.
RECORDER_BUILD := Makefile mk/recorder.mk $(BUILD)/flags

LINK_RECORDER = $(CC) -std=gnu11 -fPIC -fvisibility=hidden $(INCLUDES) $(WARNINGS) $(WERROR) \
	$(CPPFLAGS) $(filter-out -fsanitize% -pg,$(CFLAGS)) -U_FORTIFY_SOURCE -fno-stack-protector \
	-fasynchronous-unwind-tables $(RECORDER_FLAGS_$(MACHINE)) $(LDFLAGS) -flto=auto -shared \
	-Wl,-z,initfirst,-z,now,-z,defs -o $@ $(filter %.c %.S,$^)

$(BUILD)/callblame-recorder.so: $(RECORDER_SOURCES) $(RECORDER_HEADERS) $(RECORDER_BUILD)
	$(LINK_RECORDER)

# For the tests: a recorder that holds every stack against libgcc's.
$(BUILD)/checked/callblame-recorder.so: $(RECORDER_SOURCES) tests/programs/unwinder_check.c \
		$(RECORDER_HEADERS) $(RECORDER_BUILD)
	@mkdir -p $(@D)
	$(LINK_RECORDER) -fno-lto -static-libgcc -Wl,--wrap=cb_stack_find

# The unit tests link the recorder's files themselves, so that sanitizers can see into them.
RIG_TESTS := $(addprefix unit/recorder/,blocks_test heap_test tree_test units_test)
RECORDER_TESTS := $(RIG_TESTS) unit/recorder/sandbox_test
UNIT_TESTS += $(if $(MACHINE),$(RECORDER_TESTS))

$(BUILD)/obj/recorder/heap.o: COMPILE += $(filter -mcx16,$(RECORDER_FLAGS_$(MACHINE)))

$(addprefix $(BUILD)/,$(RIG_TESTS)): $(call objects,$(addprefix plugin/base/,error.c util.c) \
	$(addprefix recorder/,blocks.c heap.c memory.c shared.c thread.c tree.c) \
	$(addprefix plugin/sources/recorder/,shared_file.c trees.c units.c))
$(BUILD)/unit/recorder/sandbox_test: $(call objects,recorder/sandbox.c)

$(addprefix $(BUILD)/,$(RECORDER_TESTS)): $(BUILD)/%: $(BUILD)/obj/tests/%.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lcmocka
