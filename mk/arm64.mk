# `make test-arm64` cross-builds the product, and tests it under an emulated arm64 kernel.

.PHONY: test-arm64 build-arm64

ARM64 := $(abspath $(BUILD))/arm64
ARM64_ROOT := $(BUILD)/arm64/root
ARM64_CC ?= aarch64-linux-gnu-gcc
# What to run there, in the form that tests/arm64/tests.txt describes.
ARM64_TESTS ?= tests/arm64/tests.txt
ARM64_UNITS = $(shell awk '$$2 ~ /^unit\// { print $$2 }' $(ARM64_TESTS))

build-arm64:
	@scripts/setup.sh arm64
	@tests/arm64/root.sh $(ARM64)
	@$(SUBMAKE) -s BUILD=$(BUILD)/arm64/build CC='$(ARM64_CC)' AR=aarch64-linux-gnu-ar \
		SAMPLE_CC=aarch64-linux-gnu-gcc STRIP=aarch64-linux-gnu-strip \
		CPPFLAGS='$(addprefix -idirafter $(ARM64_ROOT)/usr/include,/ /aarch64-linux-gnu)' \
		LDFLAGS='--sysroot=$(abspath $(ARM64_ROOT))' \
		all $(addprefix $(BUILD)/arm64/build/,checked/callblame-recorder.so $(ARM64_UNITS))

# Each architecture also reads the other's recordings.
test-arm64: build-arm64
	@$(SUBMAKE) -s all
	@rm -rf $(ARM64)/share/recordings
	@BUILD=$(abspath $(BUILD)) tests/arm64/across.sh $(ARM64)/share
	@tests/arm64/boot.sh $(ARM64) $(ARM64_TESTS)
	@BUILD=$(abspath $(BUILD)) tests/arm64/across.sh $(ARM64)/share
