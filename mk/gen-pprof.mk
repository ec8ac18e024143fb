# The C form of the pprof schema.

PROTOC ?= protoc

GENERATED_SOURCES += $(BUILD)/gen/pprof.pb-c.c
GENERATED_HEADERS += $(BUILD)/gen/pprof.pb-c.h

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: plugin/pprof/%.proto
	@mkdir -p $(@D)
	$(PROTOC) --proto_path=$(<D) --c_out=$(@D) $<
