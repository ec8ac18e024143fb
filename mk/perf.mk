# The dlfilter's parts are not in the core, but this test runs them against a mock of perf.
$(BUILD)/unit/perf_collector_test: private LIBS := $(CORE) $(LIBS)
$(BUILD)/unit/perf_collector_test: \
	$(call objects,$(filter-out %/dlfilter.c,$(call sources,plugin/hosts/perf)))
