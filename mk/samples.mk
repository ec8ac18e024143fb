# The ELF files that the unit tests read, each beside a stripped copy.

SAMPLE_CC ?= gcc
STRIP ?= strip
LANDING_PADS_x86_64 := -fcf-protection -Wl,-z,ibtplt
LANDING_PADS_arm64 := -mbranch-protection=standard -Wl,-z,pac-plt

SAMPLES := $(addprefix $(BUILD)/unit/samples/,pie fixed no-plt ibt static)
$(BUILD)/unit/samples/fixed: SAMPLE_FLAGS := -no-pie -fno-pie
$(BUILD)/unit/samples/no-plt: SAMPLE_FLAGS := -fno-plt
$(BUILD)/unit/samples/ibt: SAMPLE_FLAGS = $(LANDING_PADS_$(MACHINE))
$(BUILD)/unit/samples/static: SAMPLE_FLAGS := -static

$(SAMPLES): tests/programs/tail_calls.c mk/samples.mk
	@mkdir -p $(@D)
	$(SAMPLE_CC) -O2 -fno-ipa-icf -fno-ipa-cp -fno-ipa-sra -fno-toplevel-reorder $(SAMPLE_FLAGS) \
		-Wl,--build-id=0x0123456789abcdef -o $@ $<
	$(STRIP) -o $@.stripped $@

$(BUILD)/unit/binary/binary_test $(BUILD)/unit/passes/recover_test: | $(SAMPLES)
