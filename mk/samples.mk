# The ELF files that the unit tests read, each beside a stripped copy.

SAMPLES := $(addprefix $(BUILD)/unit/samples/,pie fixed no-plt ibt static)
$(BUILD)/unit/samples/fixed: SAMPLE_FLAGS := -no-pie -fno-pie
$(BUILD)/unit/samples/no-plt: SAMPLE_FLAGS := -fno-plt
$(BUILD)/unit/samples/ibt: SAMPLE_FLAGS := -fcf-protection -Wl,-z,ibtplt
$(BUILD)/unit/samples/static: SAMPLE_FLAGS := -static

$(SAMPLES): tests/programs/tail_calls.c mk/samples.mk
	@mkdir -p $(@D)
	gcc -O2 -fno-ipa-icf -fno-ipa-cp -fno-ipa-sra -fno-toplevel-reorder $(SAMPLE_FLAGS) \
		-Wl,--build-id=0x0123456789abcdef -o $@ $<
	strip -o $@.stripped $@

$(BUILD)/unit/binary/binary_test $(BUILD)/unit/passes/recover_test: | $(SAMPLES)
