# Tests, linters and benchmarks. Each public target installs what is missing, then does its work.

.PHONY: demo test lint bench unit unit-tsan e2e sanitized fuzzers fuzz-replay fuzz

JOBS := -j$(shell nproc)
SUBMAKE := $(MAKE) --no-print-directory $(JOBS)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
ASAN := $(BUILD)/asan
TSAN := $(BUILD)/tsan
FUZZ := $(BUILD)/fuzz

# The recorder's tests do not link the core: recorder.mk builds them, and adds them to UNIT_TESTS.
CORE_TESTS := $(patsubst tests/%.c,%,$(filter-out tests/unit/recorder/%,$(call sources,tests/unit)))
UNIT_TESTS += $(CORE_TESTS)
PLANNER_TESTS := $(filter unit/binary/x86_64/%,$(CORE_TESTS))
TSAN_TESTS = $(RECORDER_TESTS) $(PLANNER_TESTS)
FUZZ_TARGETS := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))
# Narrow a run with, for example, `make e2e E2E=tests/e2e/settings.bats`.
E2E ?= $(wildcard tests/e2e/*.bats)
BENCH ?= $(filter-out %/common.sh,$(wildcard tests/bench/*.sh))

demo:
	@scripts/setup.sh demo
	@$(SUBMAKE) -s all
	@BUILD=$(abspath $(BUILD)) scripts/demo.sh

test:
	@scripts/setup.sh test
	@$(SUBMAKE) -s all
	@$(SUBMAKE) -s unit
	@$(SUBMAKE) -s unit-tsan
	@$(SUBMAKE) -s fuzz-replay
	@$(SUBMAKE) -s e2e

lint:
	@scripts/setup.sh lint
	@$(SUBMAKE) -s $(GENERATED_HEADERS) Makefile
	@scripts/lint.sh $(INCLUDES) $(WARNINGS)

bench:
	@scripts/setup.sh bench
	@$(SUBMAKE) -s all
	@set -e; for script in $(BENCH); do BUILD=$(abspath $(BUILD)) $$script; done

# The patch planner's tests link only the lowest layers, so that TSan's build is small.
$(BUILD)/libbinary.a: $(call objects,$(call sources,plugin/base plugin/names plugin/binary))
	rm -f $@
	$(AR) rcs $@ $^

$(addprefix $(BUILD)/,$(PLANNER_TESTS)): $(BUILD)/libbinary.a
$(BUILD)/unit/cli/rings_test: $(call objects,$(filter-out cli/main.c,$(CLI_SOURCES)))
$(addprefix $(BUILD)/,$(filter-out $(PLANNER_TESTS),$(CORE_TESTS))): $(CORE)
$(addprefix $(BUILD)/,$(CORE_TESTS)): $(BUILD)/%: $(BUILD)/obj/tests/%.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/unit/passes/recorded_accounts_test: private LINK += \
	-Wl,--wrap=cb_clock_now,--wrap=cb_clock_worked,--wrap=cb_proc_resident,--wrap=cb_account_take

$(BUILD)/targets/%: $(call objects,tests/fuzz/%.c) $(CORE)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS)

$(BUILD)/targets/shared_memory: LINK += -Wl,--wrap=kill,--wrap=cb_binary_cache_open
$(BUILD)/targets/shared_memory: | $(BUILD)/unit/samples/pie

sanitized:
	@$(MAKE) BUILD=$(ASAN) CFLAGS='-O1 -g' SANITIZE='$(SANITIZERS)' $(ASAN)/callblame \
		$(addprefix $(ASAN)/,$(UNIT_TESTS))

unit: sanitized
	@set -e; for test in $(UNIT_TESTS); do $(ASAN)/$$test; done

# gcc 12's TSan cannot start where the kernel randomises addresses by 32 bits. Containers often
# forbid `setarch -R`, which turns that off.
unit-tsan:
	@$(MAKE) BUILD=$(TSAN) CFLAGS='-O1 -g' SANITIZE=-fsanitize=thread \
		$(addprefix $(TSAN)/,$(TSAN_TESTS))
	@set -e; fixed='setarch -R'; $$fixed true 2>/dev/null || fixed=; \
		for test in $(TSAN_TESTS); do $$fixed $(TSAN)/$$test; done

e2e: all sanitized $(BUILD)/checked/callblame-recorder.so $(BUILD)/interface $(BUILD)/callblame.1
	@BUILD=$(abspath $(BUILD)) SANITIZED=$(abspath $(ASAN))/callblame scripts/e2e.sh $(E2E)

fuzzers:
	@$(MAKE) BUILD=$(FUZZ) CC=clang CFLAGS='-O1 -g' \
		SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' \
		$(addprefix $(FUZZ)/targets/,$(FUZZ_TARGETS)) Makefile

fuzz-replay: fuzzers
	@set -e; for target in $(FUZZ_TARGETS); do \
		$(FUZZ)/targets/$$target tests/fuzz/corpus/$$target/* 2>$(FUZZ)/log || \
			{ tail -n 40 $(FUZZ)/log; exit 1; }; \
		echo "fuzz target $$target: replayed $$(grep -c ^Executed $(FUZZ)/log) inputs"; \
	done

# Not part of CI. New inputs and findings go under $(FUZZ); keep a finding in tests/fuzz/corpus.
FUZZ_SECONDS ?= 600
fuzz: fuzzers
	@set -e; for target in $(FUZZ_TARGETS); do \
		mkdir -p $(FUZZ)/found/$$target; \
		$(FUZZ)/targets/$$target -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
			-artifact_prefix=$(FUZZ)/$$target- $(FUZZ)/found/$$target tests/fuzz/corpus/$$target; \
	done
