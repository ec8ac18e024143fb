/* Reads glibc's struct pthread, which lies near the top of each stack that glibc makes. */
#include "recorder/lost/machine.h"

#define DESCRIPTOR_ALIGNMENT 16

/* Its fields stackblock, stackblock_size and guardsize lie in a row, at no fixed offset. */
uintptr_t cb_stack_bottom(uintptr_t tp)
{
	struct cb_addresses descriptor = cb_machine_descriptor(tp);
	const uintptr_t *word = cb_pointer(descriptor.start), *end = cb_pointer(descriptor.end);
	for (; word && word + 2 < end; word++)
		if (word[0] && word[0] < tp && word[1] < tp && word[2] < word[1] &&
		    word[0] + word[1] - descriptor.end < CB_ABOVE_DESCRIPTOR)
			return word[0] + word[2];
	return 0;
}

/* A thread that was joined has the tid -1, and a detached one has itself as its joiner. Any other
 * may still hand over its result. */
static bool is_finished(struct cb_addresses descriptor)
{
	bool finished = *(const int *)cb_pointer(descriptor.start + CB_TID_OFFSET) == -1;
	for (uintptr_t at = descriptor.start + CB_TID_OFFSET; at < descriptor.end; at += sizeof(at))
		finished |= *(const uintptr_t *)cb_pointer(at) == descriptor.start;
	return finished;
}

uintptr_t cb_stack_owner(uintptr_t end, struct cb_addresses *kept)
{
	for (uintptr_t tp = end - DESCRIPTOR_ALIGNMENT;
	     end - tp <= CB_ABOVE_DESCRIPTOR && cb_probe(tp); tp -= DESCRIPTOR_ALIGNMENT) {
		if (!cb_stack_bottom(tp))
			continue;
		struct cb_addresses descriptor = cb_machine_descriptor(tp);
		*kept = is_finished(descriptor)
				? (struct cb_addresses){ tp, tp + (CB_DTV_WORD + 1) * sizeof(tp) }
				: (struct cb_addresses){ descriptor.start, end };
		return tp;
	}
	return 0;
}
