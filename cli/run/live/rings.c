#include "cli/run/live/rings.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "cli/run/kernel_event.h"
#include "cli/run/live/pack.h"

/* The buffers come to this much in all, within the bounds for one CPU's. */
#define ALL_RINGS (32u << 20)
#define LARGEST_RING (16u << 20)
#define SMALLEST_RING (4u << 20)
#define WAKE_AT (256u << 10)

static struct cb_error *refusal(void)
{
	return cb_error_os(errno, "cannot open the probes' events%s",
			   errno == EACCES || errno == EPERM ? ", which takes root privileges"
							     : "");
}

/* A ring belongs to an idle event of our own, and so outlasts each thread that writes to it. */
static struct cb_error *add_ring(struct cb_rings *rings, int cpu, size_t size)
{
	const struct perf_event_attr idle = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(idle),
					      .config = PERF_COUNT_SW_DUMMY,
					      .watermark = 1,
					      .wakeup_watermark = WAKE_AT };
	CB_TRY(CB_RESERVE(&rings->rings, rings->rings.count + 1));
	int fd = cb_open_event(&idle, 0, cpu);
	if (fd < 0)
		return errno == ENODEV ? NULL : refusal(); /* the CPU is offline */
	void *pages = MAP_FAILED;
	/* A container may limit locked memory. */
	for (; pages == MAP_FAILED && size > WAKE_AT; size /= 2)
		pages = mmap(NULL, size + (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED,
			     fd, 0);
	if (pages == MAP_FAILED) {
		struct cb_error *err = cb_error_os(errno, "cannot map a buffer for the probes");
		close(fd);
		return err;
	}
	rings->rings.items[rings->rings.count++] = (struct cb_ring){ fd, cpu, .control = pages };
	return NULL;
}

static struct cb_error *add_event(struct cb_rings *rings, const struct cb_probes *probes,
				  enum cb_probe_event event, uint32_t copy_size,
				  struct cb_recording *header)
{
	size_t known = header->formats.count;
	CB_TRY(cb_probes_read_format(probes, probes->group, cb_probe_events[event],
				     &header->formats));
	if (header->formats.count == known)
		return NULL;
	bool first = !rings->attrs.count, has_stack = event < CB_PROBE_FREE;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.config = header->formats.items[known].id,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_RAW |
			       (copy_size ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER
					  : PERF_SAMPLE_CALLCHAIN),
		.sample_regs_user = copy_size ? probes->arch->perf_entry_registers : 0,
		/* All the events have the same fields, even if they leave them empty. */
		.sample_stack_user = has_stack ? copy_size : 0,
		.exclude_callchain_user = !has_stack,
		.exclude_callchain_kernel = !has_stack,
		.disabled = 1,
		.inherit = 1,
		.sample_id_all = 1,
		.mmap = first,
		.mmap2 = first,
		.build_id = first,
		.comm = first,
		.comm_exec = first,
		.task = first,
	};
	CB_TRY(CB_PUSH(&rings->attrs, attr));
	if (event == CB_PROBE_ALLOCATION)
		rings->allocation_id = attr.config;
	/* By the time a record is read, its event's number stands in place of the kernel's id. */
	const uint64_t id = attr.config;
	CB_TRY(cb_attrs_add(&header->attrs, cb_bytes_of(&attr, sizeof(attr)),
			    cb_bytes_of(&id, sizeof(id))));
	return cb_attrs_name(&header->attrs, id, cb_bytes_of(probes->group, sizeof(probes->group)));
}

struct cb_error *cb_rings_open(struct cb_rings *rings, const struct cb_probes *probes,
			       uint32_t copy_size, struct cb_recording *header)
{
	struct utsname machine = { 0 };
	uname(&machine);
	memcpy(header->release, machine.release, sizeof(header->release) - 1);
	header->arch = probes->arch;
	header->by_run = true;
	header->dwarf = copy_size;
	/* The first also reports the mappings, so it must not be that of the allocations. */
	for (unsigned event = CB_PROBE_EVENTS; event--;)
		CB_TRY(add_event(rings, probes, event, copy_size, header));
	if (!rings->attrs.count)
		return cb_error_new("the kernel does not describe the probes");

	/* There is a descriptor for each event, CPU and thread. */
	struct rlimit files;
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	size_t size = LARGEST_RING;
	while (size > SMALLEST_RING && size * (size_t)sysconf(_SC_NPROCESSORS_ONLN) > ALL_RINGS)
		size /= 2;
	for (int cpu = 0, cpus = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < cpus; cpu++)
		CB_TRY(add_ring(rings, cpu, size));
	return NULL;
}

struct cb_error *cb_rings_follow(struct cb_rings *rings, pid_t tid, bool from_exec)
{
	CB_TRY(CB_RESERVE(&rings->events, rings->events.count + 1));
	int guard = cb_open_swap_guard(tid);
	if (guard >= 0)
		rings->events.items[rings->events.count++] = guard;
	CB_EACH (attr, &rings->attrs) {
		attr->enable_on_exec = from_exec;
		CB_EACH (ring, &rings->rings) {
			CB_TRY(CB_RESERVE(&rings->events, rings->events.count + 1));
			int fd = cb_open_event(attr, tid, ring->cpu);
			if (fd < 0)
				return errno == ESRCH ? NULL : refusal();
			rings->events.items[rings->events.count++] = fd;
			bool waits = !from_exec && attr->config == rings->allocation_id;
			if (waits)
				CB_TRY(CB_PUSH(&rings->allocations, fd));
			if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ||
			    (!from_exec && !waits && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)))
				return refusal();
		}
	}
	return NULL;
}

struct cb_error *cb_rings_start(const struct cb_rings *rings)
{
	CB_EACH (event, &rings->allocations)
		if (ioctl(*event, PERF_EVENT_IOC_ENABLE, 0))
			return refusal();
	return NULL;
}

void cb_rings_stop(const struct cb_rings *rings)
{
	CB_EACH (event, &rings->allocations)
		ioctl(*event, PERF_EVENT_IOC_DISABLE, 0);
	CB_EACH (event, &rings->events)
		ioctl(*event, PERF_EVENT_IOC_DISABLE, 0);
}

/* An event that is disabled in the middle of a hit counts it, but writes no record. That hit came
 * after the end, so it is no loss. Only where a ring has filled can it not be told from one. */
uint64_t cb_rings_hits_due(const struct cb_rings *rings)
{
	bool filled = false;
	CB_EACH (ring, &rings->rings)
		filled |= ring->filled;
	uint64_t hits = 0, count;
	CB_EACH (event, &rings->events)
		if (read(*event, &count, sizeof(count)) == sizeof(count) && count)
			hits += filled ? count : count - 1;
	return hits;
}

bool cb_ring_next(const struct cb_ring *ring, uint64_t end, void *room, struct cb_raw_record *ret)
{
	const struct perf_event_mmap_page *control = ring->control;
	if (control->data_tail == end)
		return false;
	const uint8_t *data = (const uint8_t *)control + control->data_offset;
	size_t at = control->data_tail & (control->data_size - 1), first = control->data_size - at;
	struct cb_bytes bytes = cb_bytes_of(data + at, first);
	if (cb_take_record(&bytes, ret) && bytes.overrun) {
		memcpy(mempcpy(room, data + at, first), data, ret->header.size - first);
		bytes = cb_bytes_of(room, ret->header.size);
		cb_take_record(&bytes, ret);
	}
	return !bytes.overrun;
}

/* The ring has held at most all that was written since the last round. A record needs room for
 * the news of a loss as well. */
void cb_ring_drained(struct cb_ring *ring)
{
	uint64_t most_held = cb_ring_end(ring) - ring->drained;
	ring->filled |= most_held + 2 * (uint64_t)CB_LONGEST_RECORD > ring->control->data_size;
	ring->drained = ring->control->data_tail;
}

void cb_rings_deinit(struct cb_rings *rings)
{
	CB_EACH (event, &rings->events)
		close(*event);
	CB_EACH (ring, &rings->rings) {
		munmap(ring->control, ring->control->data_offset + ring->control->data_size);
		close(ring->fd);
	}
	free(rings->events.items);
	free(rings->allocations.items);
	free(rings->rings.items);
	free(rings->attrs.items);
	*rings = (struct cb_rings){ 0 };
}
