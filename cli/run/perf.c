#include "cli/run/perf.h"

#include "cli/run/live/live.h"
#include "cli/run/perf_blind_spots.h"

/* The kernel's bound for a copy of the stack, and our choice, in bytes. */
#define LARGEST_COPY 65528
#define USUAL_COPY 8192

/* `perf record`'s buffers come to this much in all, within the bounds for one CPU's. */
#define BUFFERS_MB 512
#define SMALLEST_MB 8
#define LARGEST_MB 128

struct cb_error *cb_parse_call_graph(const char *choice, uint32_t *ret)
{
	uint64_t size = USUAL_COPY;
	if (choice && !strcmp(choice, "fp"))
		size = 0;
	else if (choice && strcmp(choice, "dwarf") != 0 &&
		 !(cb_starts_with(choice, "dwarf,") &&
		   cb_parse_u64(choice + strlen("dwarf,"), &size) && size && size <= LARGEST_COPY))
		return cb_error_new(
			"--call-graph is fp, dwarf or dwarf,BYTES with up to %d, not \"%s\"",
			LARGEST_COPY, choice);
	*ret = (uint32_t)roundup(size, sizeof(uint64_t));
	return NULL;
}

static struct cb_error *choose_probes(struct cb_probes *probes, struct cb_run *run)
{
	CB_TRY(cb_program_list_files(&run->program));
	CB_EACH (file, &run->program.files)
		CB_TRY(cb_probes_choose(probes, run, *file, *file));
	return cb_probes_settle(probes, run);
}

static void add_perf_record(struct cb_buf *script, const struct cb_probes *probes, const char *keep,
			    uint32_t copy_size)
{
	long megabytes = LARGEST_MB;
	while (megabytes > SMALLEST_MB && megabytes * sysconf(_SC_NPROCESSORS_ONLN) > BUFFERS_MB)
		megabytes /= 2;
	/* Following BPF takes perf a second to stop. To perf, a file named "-" is a pipe. */
	cb_buf_printf(script, "perf record --no-bpf-event -o %s", keep && *keep == '-' ? "./" : "");
	cb_quote(script, keep ? keep : "perf.data");
	/* With build ids, perf copies each file to ~/.debug, so the names survive a rebuild. */
	cb_buf_puts(script, keep ? " --buildid-all" : " --no-buildid --no-buildid-cache");
	/* With buffering, perf sleeps until a buffer is half full, and then copies overflow it. */
	if (copy_size)
		cb_buf_printf(script, " --call-graph=dwarf,%u --no-buffering", copy_size);
	else
		cb_buf_puts(script, " --call-graph=fp");
	cb_buf_printf(script, " --mmap-pages=%ldM", megabytes);
	for (enum cb_probe_event event = 0; event < CB_PROBE_EVENTS; event++)
		if (cb_probes_have(probes, event))
			cb_buf_printf(script, " --event=\"" CB_SHELL_GROUP ":%s%s\"",
				      cb_probe_events[event],
				      event < CB_PROBE_FREE ? "" : "/call-graph=no/");
	cb_buf_puts(script, " -- ");
}

struct cb_error *cb_show_perf(struct cb_run *run, struct cb_buf *script)
{
	CB_SCOPED(cb_probes, probes);
	uint32_t copy_size = 0;
	CB_TRY(cb_parse_call_graph(run->command->call_graph, &copy_size));
	CB_TRY(choose_probes(&probes, run));
	cb_probes_show(&probes, script);
	add_perf_record(script, &probes, run->command->keep, copy_size);
	cb_quote_all(script, (const char *const *)run->program.words);
	cb_buf_puts(script, "\nperf probe -d \"" CB_SHELL_GROUP ":*\"\n");
	return NULL;
}

static struct cb_error *note_limits(struct cb_run *run, const struct cb_probes *probes)
{
	if (run->program.script)
		return cb_profile_note(
			run->profile, CB_NOTE,
			"%s is a script: only its interpreter and that one's libraries were probed",
			run->program.path);
	if (probes->covered.items[0]->stripped)
		return cb_profile_note(run->profile, CB_NOTE,
				       "%s is stripped, so its functions have no names: run a "
				       "build that keeps its symbols",
				       run->program.path);
	return NULL;
}

static struct cb_error *run_program(struct cb_run *run, const struct cb_probes *probes,
				    uint32_t copy_size, struct cb_perf_collector *collector)
{
	CB_SCOPED(cb_child, program);
	CB_SCOPED(cb_live, live);
	CB_SCOPED(cb_task_counters, counters);
	CB_AUTO_FD int gate = -1;
	CB_TRY(cb_program_fork(&run->program, NULL, &program, &gate));
	CB_TRY(cb_live_open(&live, collector, probes, copy_size));
	CB_TRY(cb_rings_follow(&live.rings, program.pid, true));
	CB_TRY(cb_live_start(&live));
	cb_task_counters_open(&counters, probes, program.pid);
	CB_TRY(cb_program_release(&run->program, gate));
	CB_TRY(cb_wait_for_program(&program, NULL, &run->ending));
	uint64_t unfollowed = cb_count_unfollowed_tasks(&counters);
	CB_TRY(cb_live_stop(&live));
	CB_TRY(cb_note_unfollowed_tasks(run->profile, unfollowed));
	return cb_note_ending(run->profile, run->program.words[0], &run->ending);
}

struct cb_error *cb_record_perf(struct cb_run *run)
{
	CB_SCOPED(cb_probes, probes);
	CB_AUTO_PERF_COLLECTOR struct cb_perf_collector *collector = NULL;
	uint32_t copy_size = 0;
	CB_TRY(cb_parse_call_graph(run->command->call_graph, &copy_size));
	CB_TRY(choose_probes(&probes, run));
	CB_TRY(cb_perf_collector_create(run->profile, run->settings, &collector));
	CB_TRY(cb_probes_add(&probes));
	CB_TRY(run_program(run, &probes, copy_size, collector));
	CB_TRY(cb_perf_collector_finish(collector));
	CB_TRY(cb_note_unprobed_files(
		&probes, run, &collector->reader.machine,
		"probes go only on what the program loads at its start; leave "
		"out --perf, or give it the child that uses this file"));
	return note_limits(run, &probes);
}
