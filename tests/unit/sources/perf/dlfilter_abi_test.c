/* Holds our declaration of the dlfilter interface to perf's own header. */

#include "tests/unit/test.h"
#include <perf/perf_dlfilter.h>

#include "sources/perf/dlfilter_abi.h"

#define SAME(our_type, ours, their_type, theirs)                                                   \
	do {                                                                                       \
		assert_int_equal(offsetof(struct our_type, ours),                                  \
				 offsetof(struct their_type, theirs));                             \
		assert_int_equal(sizeof(((struct our_type *)NULL)->ours),                          \
				 sizeof(((struct their_type *)NULL)->theirs));                     \
	} while (0)

#define SAMPLE(ours, theirs) SAME(cb_dlfilter_sample, ours, perf_dlfilter_sample, theirs)
#define PLACE(ours, theirs) SAME(cb_dlfilter_place, ours, perf_dlfilter_al, theirs)
#define CALL(ours, theirs) SAME(cb_dlfilter_calls, ours, perf_dlfilter_fns, theirs)

TEST(sample_matches)
{
	SAMPLE(size, size);
	SAMPLE(ip, ip);
	SAMPLE(pid, pid);
	SAMPLE(tid, tid);
	SAMPLE(period, period);
	SAMPLE(cpu, cpu);
	SAMPLE(physical_address, phys_addr);
	SAMPLE(cpu_mode, cpumode);
	SAMPLE(raw_length, raw_size);
	SAMPLE(raw, raw_data);
	SAMPLE(branch_count, brstack_nr);
	SAMPLE(branches, brstack);
	SAMPLE(chain_length, raw_callchain_nr);
	SAMPLE(chain, raw_callchain);
	SAMPLE(event, event);
}

TEST(place_matches)
{
	PLACE(size, size);
	PLACE(symbol_offset, symoff);
	PLACE(symbol, sym);
	PLACE(address, addr);
	PLACE(symbol_start, sym_start);
	PLACE(symbol_end, sym_end);
	PLACE(module, dso);
	PLACE(is_64_bit, is_64_bit);
	PLACE(in_kernel, is_kernel_ip);
	PLACE(build_id_length, buildid_size);
	PLACE(build_id, buildid);
	PLACE(command, comm);
}

TEST(calls_match)
{
	CALL(resolve_ip, resolve_ip);
	CALL(arguments, args);
	CALL(resolve, resolve_address);
	CALL(attr, attr);
	CALL(read_code, object_code);
	assert_int_equal(sizeof(struct cb_dlfilter_calls), sizeof(struct perf_dlfilter_fns));
}
