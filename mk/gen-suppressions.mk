# The runtimes' suppressions, as a C string.

GENERATED_HEADERS += $(BUILD)/gen/runtime_supp.h

$(BUILD)/gen/runtime_supp.h: docs/runtime.supp
	@mkdir -p $(@D)
	sed 's/["\\]/\\&/g; s/.*/"&\\n"/' $< >$@

$(BUILD)/obj/plugin/settings/suppressions.o: $(BUILD)/gen/runtime_supp.h
