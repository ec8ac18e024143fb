/* Probes go straight into the kernel's list: `perf probe` takes a process for each, and would
 * put a second one on the function's PLT stub. */
#include "cli/run/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>

#include "binary/symbols.h"
#include "callblame/runtime.h"
#include "callblame/say.h"
#include "sources/perf/header.h"

#define TRACEFS "/sys/kernel/tracing"

const char *const cb_probe_events[] = { "call", "sized", "array", "allocation", "free", "result" };

struct cb_error *cb_probes_open(struct cb_probes *probes, const struct cb_run *run,
				const char *path, struct cb_binary *binary,
				struct cb_symbol_functions *functions)
{
	CB_TRY(cb_symbol_functions_init(functions, path, binary, &run->watches));
	CB_TRY(cb_watches_match_allocator(&run->watches, &probes->allocations));
	return probes->allocations ? cb_symbol_functions_find_heap(functions, &probes->names)
				   : NULL;
}

static struct cb_error *name_function(struct cb_probes *probes,
				      struct cb_symbol_functions *functions,
				      const struct cb_symbol *symbol, struct cb_function *ret)
{
	CB_TRY(cb_symbol_function(functions, &probes->names, symbol, ret));
	/* A probe cannot tell the calls to realpath that allocate, but sees what those call. */
	const struct cb_heap_function *heap = cb_heap_function_of(&functions->heap, symbol);
	if (heap && heap->rule.gives && heap->rule.condition)
		CB_TRY(cb_names_get(&probes->names, symbol->name, strlen(symbol->name),
				    &ret->name));
	if (ret->name->allocator && ret->name->allocator->rule.condition)
		CB_TRY(cb_names_own(&probes->names, ret->name, &ret->name));
	if (ret->name->stage == CB_STAGE_THUNK || ret->name->stage == CB_STAGE_COLD)
		ret->name = NULL;
	return NULL;
}

struct cb_error *cb_probes_watched(struct cb_probes *probes, const struct cb_run *run,
				   struct cb_symbol_functions *functions,
				   const struct cb_symbol *symbol, struct cb_function *ret)
{
	CB_TRY(name_function(probes, functions, symbol, ret));
	if (ret->name && !cb_watches_match(&run->watches, ret))
		ret->name = NULL;
	return NULL;
}

bool cb_probes_have(const struct cb_probes *probes, enum cb_probe_event event)
{
	CB_EACH (probe, &probes->places)
		if (probe->event == event)
			return true;
	return false;
}

bool cb_probes_cover(const struct cb_probes *probes, const struct cb_binary *binary)
{
	CB_EACH (covered, &probes->covered)
		if (*covered == binary)
			return true;
	return false;
}

/* For a probe at an address, unless an alias or another allocator has led there already. */
static struct cb_error *add_once(struct cb_probes *probes, const struct cb_binary *binary,
				 uint64_t address, struct cb_probe probe)
{
	if (!cb_binary_offset_of(binary, address, &probe.offset))
		return NULL;
	CB_EACH (other, &probes->places)
		if (other->event == probe.event && other->path == probe.path &&
		    other->offset == probe.offset)
			return NULL;
	return CB_PUSH(&probes->places, probe);
}

/* Makes an allocator's probe one for lifetimes, if its results can be seen. */
static struct cb_error *add_results(struct cb_probes *probes, struct cb_binary *binary,
				    size_t index)
{
	const struct cb_probe entry = probes->places.items[index];
	CB_SCOPED(cb_exits, exits);
	uint64_t start;
	if (!entry.rule.gives || !entry.rule.size ||
	    !cb_binary_address_of(binary, entry.offset, &start))
		return NULL;
	CB_TRY(cb_exits_find(&exits, binary, &probes->names, start,
			     entry.rule.gives == CB_STORES_BLOCK));
	/* If operator new has no result, it is taken to have thrown. */
	if (exits.open && entry.rule.forwards)
		return NULL;
	probes->places.items[index].event = CB_PROBE_ALLOCATION;
	CB_EACH (exit, &exits)
		CB_TRY(add_once(probes, binary, exit->address,
				(struct cb_probe){ CB_PROBE_RESULT, entry.path, .exit = *exit }));
	return NULL;
}

/* As libstdc++'s operator delete does. The function that it goes to has a probe. */
static bool only_jumps_to_import(const struct cb_binary *binary, const struct cb_symbol *symbol)
{
	struct cb_code code =
		cb_binary_code(binary, (struct cb_range){ symbol->address, symbol->size });
	struct cb_instruction first = { 0 };
	while (cb_code_next(&code, &first) && first.kind == CB_INSN_LANDING_PAD)
		;
	return first.kind == CB_INSN_JUMP && first.direct && cb_binary_in_plt(binary, first.target);
}

static struct cb_error *add_frees(struct cb_probes *probes, const char *way,
				  const struct cb_symbol_functions *functions)
{
	CB_EACH (heap, &functions->heap)
		if (heap->rule.frees && !heap->rule.gives && !heap->symbol->indirect &&
		    !(functions->module.runtime && heap->rule.forwards &&
		      only_jumps_to_import(functions->binary, heap->symbol)))
			CB_TRY(add_once(
				probes, functions->binary, heap->symbol->address,
				(struct cb_probe){ CB_PROBE_FREE, way, .rule = heap->rule }));
	return NULL;
}

/* They triple the hits, so they are left out if the user asks for calls or bytes alone. */
static bool wants_lifetimes(const struct cb_run *run)
{
	const struct cb_settings *settings = run->settings;
	return (settings->value != CB_CALLS && settings->value != CB_BYTES) || run->command->keep ||
	       cb_settings_report(settings, CB_REPORT_TIMELINE) ||
	       cb_settings_report(settings, CB_REPORT_PPROF) ||
	       cb_settings_report(settings, CB_REPORT_HTML);
}

struct cb_error *cb_probes_choose(struct cb_probes *probes, struct cb_run *run, const char *path,
				  const char *way)
{
	struct cb_binary *binary;
	CB_TRY(cb_binary_cache_open(&run->profile->files, way, &binary));
	/* musl's loader is its C library too. */
	if (cb_probes_cover(probes, binary))
		return NULL;
	CB_TRY(CB_PUSH(&probes->covered, binary));
	CB_SCOPED(cb_symbol_functions, functions);
	CB_TRY(cb_probes_open(probes, run, path, binary, &functions));
	const struct cb_symbol *last = NULL;
	unsigned last_rank = 0;
	size_t first = probes->places.count;
	CB_EACH (function, &binary->functions) {
		struct cb_function watched;
		struct cb_probe probe = { .path = way };
		CB_TRY(name_function(probes, &functions, function, &watched));
		const struct cb_heap_function *heap =
			cb_heap_function_of(&functions.heap, function);
		bool changes_heap = heap && watched.name && wants_lifetimes(run) &&
				    (watched.name->allocator ||
				     (heap->rule.frees_many && !heap->rule.condition));
		if (!watched.name || !(changes_heap || cb_watches_match(&run->watches, &watched)) ||
		    !cb_binary_offset_of(binary, function->address, &probe.offset))
			continue;
		/* One function can have several names. */
		unsigned rank = cb_symbol_rank(&functions, &watched);
		bool repeats = last && last->address == function->address;
		if (repeats && (rank <= last_rank || last->indirect))
			continue;
		probes->places.count -= repeats;
		last = function;
		last_rank = rank;
		probe.symbol = strcmp(watched.name->raw, "malloc") ? function->name : "malloc";
		struct cb_size_rule size;
		CB_TRY(cb_symbol_size_rule(&functions, function, &watched, &size,
					   &probe.size_bytes));
		if (changes_heap)
			probe.rule = heap->rule;
		probe.rule.size = size.size;
		probe.rule.count = size.count;
		probe.event = size.count  ? CB_PROBE_ARRAY
			      : size.size ? CB_PROBE_SIZED
					  : CB_PROBE_CALL;
		if (function->indirect)
			CB_TRY(cb_profile_note(
				run->profile, CB_LOSS,
				"%s in %s is chosen when the program starts, so it cannot be "
				"probed; `callblame run` without --perf counts its calls",
				function->name, cb_basename(path)));
		else
			CB_TRY(CB_PUSH(&probes->places, probe));
	}
	for (size_t end = probes->places.count; first < end; first++)
		CB_TRY(add_results(probes, binary, first));
	return wants_lifetimes(run) ? add_frees(probes, way, &functions) : NULL;
}

/* The program would run, or the process be probed, only for the report to fail at the end. */
static struct cb_error *check_request(const struct cb_probes *probes,
				      const struct cb_settings *settings)
{
	enum cb_value value = settings->value;
	bool lifetimes = value == CB_PEAK || value == CB_LEAKED || value == CB_TEMPORARY;
	bool allocations = cb_probes_have(probes, CB_PROBE_ALLOCATION);
	bool sizes = allocations || cb_probes_have(probes, CB_PROBE_SIZED) ||
		     cb_probes_have(probes, CB_PROBE_ARRAY);
	if (!lifetimes && value != CB_VALUE_AUTO && value != CB_CALLS && value != CB_BYTES)
		return cb_error_new(
			"probes give calls, bytes, peak, leaked and temporary, but not %s",
			cb_values[value].name);
	for (size_t i = 0; i < settings->report_count; i++) {
		const char *report = cb_report_names[settings->reports[i]];
		if (cb_is_one_of(report, (const char *const[]){ "numa", "memory", NULL }))
			return cb_error_new("probes do not record what the %s report needs",
					    report);
	}
	if (!allocations && (lifetimes || cb_settings_report(settings, CB_REPORT_TIMELINE)))
		return cb_error_new("%s needs a watched allocator: add `allocations` to WATCH",
				    lifetimes ? cb_values[value].name : "the timeline");
	if (!sizes && (value == CB_BYTES || cb_settings_report(settings, CB_REPORT_SIZES)))
		return cb_error_new("no watched function has a size: name its argument, as in "
				    "WATCH=Arena::alloc@arg2");
	return NULL;
}

struct cb_error *cb_probes_settle(struct cb_probes *probes, const struct cb_run *run)
{
	snprintf(probes->group, sizeof(probes->group), CB_OWN_GROUP "%d", getpid());
	const struct cb_binary *program = probes->covered.items[0];
	if (!(probes->arch = program->arch))
		return cb_error_new("only x86-64 and arm64 programs can be probed");
	CB_EACH (probe, &probes->places)
		if (probe->event < CB_PROBE_FREE)
			return check_request(probes, run->settings);
	if (program->stripped)
		return cb_error_new("%s is stripped, and no watched function was found to probe: "
				    "run a build that keeps its symbols",
				    run->program.path);
	return cb_error_new(
		"no function of %s or its libraries matches WATCH; it may have been inlined",
		run->program.path);
}

/* An argument that the function lacks is the constant `absent`. A bit field keeps the type u64, so
 * a narrow argument can share an event with the others. */
static void add_argument(struct cb_buf *buf, const struct cb_arch *arch, const char *name,
			 unsigned argument, unsigned absent, unsigned bytes)
{
	if (argument > arch->argument_count)
		cb_buf_printf(buf, " %s=$stack%u", name,
			      argument - arch->argument_count - 1 + arch->words_before_arguments);
	else if (argument)
		cb_buf_printf(buf, " %s=%s", name, arch->arguments[argument - 1].fetch);
	else
		cb_buf_printf(buf, " %s=\\%u", name, absent);
	if (bytes && bytes < sizeof(uint64_t))
		cb_buf_printf(buf, ":b%u@0/64", 8 * bytes);
	else
		cb_buf_puts(buf, ":u64");
}

static void add_call_fields(struct cb_buf *buf, const struct cb_arch *arch,
			    const struct cb_probe *probe)
{
	const struct cb_heap_rule *rule = &probe->rule;
	bool stores = rule->gives == CB_STORES_BLOCK;
	cb_buf_printf(buf, " caller=%s:u64", arch->fetch_caller);
	if (probe->event >= CB_PROBE_SIZED)
		add_argument(buf, arch, "size", rule->size, 0, probe->size_bytes);
	if (probe->event >= CB_PROBE_ARRAY)
		add_argument(buf, arch, "count", rule->count, 1, 0);
	if (probe->event == CB_PROBE_ALLOCATION) {
		if (stores && rule->frees)
			cb_buf_printf(buf, " block=+0(%s):u64", arch->arguments[0].fetch);
		else
			add_argument(buf, arch, "block", rule->frees, 0, 0);
		add_argument(buf, arch, "place", stores, 0, 0);
	}
	/* The name itself may be too long for a field. */
	cb_buf_printf(buf, " symbol_crc=\\%u:u32", cb_symbol_crc(probe->symbol));
}

/* Appends what follows "p:GROUP/" in uprobe_events. */
static void describe(const struct cb_probes *probes, const struct cb_probe *probe, const char *path,
		     struct cb_buf *buf)
{
	const struct cb_arch *arch = probes->arch;
	const char *const *fetch = arch->fetch_registers;
	cb_buf_printf(buf, "%s %s:0x%llx", cb_probe_events[probe->event], path,
		      (unsigned long long)probe->offset);
	if (probe->event == CB_PROBE_FREE)
		add_argument(buf, arch, "block", probe->rule.frees, 0, 0);
	else if (probe->event != CB_PROBE_RESULT)
		add_call_fields(buf, arch, probe);
	else if (probe->exit.place == CB_NO_REGISTER)
		cb_buf_printf(buf, " result=%s:u64 place=\\0:u64", fetch[probe->exit.value]);
	else
		cb_buf_printf(buf, " result=%s:u64 place=%s:u64", fetch[probe->exit.value],
			      fetch[probe->exit.place]);
	if (probe->event >= CB_PROBE_ALLOCATION)
		cb_buf_printf(buf, " frame=%s:u64", fetch[arch->stack_pointer]);
}

static const char *find_list(void)
{
	const char *usual = TRACEFS "/uprobe_events",
		   *old = "/sys/kernel/debug/tracing/uprobe_events";
	return access(usual, F_OK) && !access(old, F_OK) ? old : usual;
}

void cb_probes_show(const struct cb_probes *probes, struct cb_buf *script)
{
	CB_EACH (probe, &probes->places) {
		CB_SCOPED(cb_buf, line);
		describe(probes, probe, probe->path, &line);
		cb_buf_puts(script, "printf \"p:" CB_SHELL_GROUP "/%s\\n\" ");
		cb_quote(script, cb_buf_text(&line));
		script->failed |= line.failed;
		cb_buf_printf(script, " >>%s\n", find_list());
	}
}

/* Never with O_TRUNC, which would delete everyone's probes. */
static int open_list(const char *list)
{
	return open(list, O_WRONLY | O_APPEND | O_CLOEXEC);
}

static bool remove_event(const char *list, const char *group, const char *event)
{
	CB_AUTO_FD int fd = open_list(list);
	return fd >= 0 && (dprintf(fd, "-:%s/%s\n", group, event) > 0 || errno == ENOENT);
}

static bool remove_group(const char *list, const char *group)
{
	bool removed = true;
	for (size_t event = 0; event < CB_PROBE_EVENTS; event++)
		removed &= remove_event(list, group, cb_probe_events[event]);
	return removed;
}

/* Nothing can clean up after SIGKILL but the next run. The kernel keeps a probe that is in use. */
static void remove_orphans(const char *list)
{
	CB_AUTO_CLOSE FILE *file = fopen(list, "re");
	for (char line[256]; file && fgets(line, sizeof(line), file);) {
		if (!cb_starts_with(line, "p:" CB_OWN_GROUP))
			continue;
		char *end;
		long pid = strtol(line + strlen("p:" CB_OWN_GROUP), &end, 10);
		if (*end != '/' || pid <= 0)
			continue;
		*end = '\0';
		if (pid == getpid() || (kill((pid_t)pid, 0) && errno == ESRCH))
			remove_group(list, line + strlen("p:"));
	}
}

static struct cb_error *explain_refusal(const char *list)
{
	if (errno == ENOENT)
		return cb_error_new(
			"placing probes needs a kernel with uprobes, and there is no %s", list);
	return cb_error_os(errno, "placing probes needs root privileges: use sudo; cannot write %s",
			   list);
}

static struct cb_error *add_probe(const struct cb_probes *probes, const struct cb_probe *probe,
				  int list)
{
	/* The list cannot hold a path with a space. */
	const char *path = probe->path;
	CB_AUTO_FD int file = open(path, O_PATH | O_CLOEXEC);
	char alias[32];
	snprintf(alias, sizeof(alias), "/proc/self/fd/%d", file);
	CB_SCOPED(cb_buf, line);
	cb_buf_printf(&line, "p:%s/", probes->group);
	describe(probes, probe, strpbrk(path, " \t\n#") ? alias : path, &line);
	CB_TRY(cb_buf_check(&line));
	if (write(list, line.data, line.length) < 0)
		return cb_error_os(errno, "cannot probe %s at 0x%llx", path,
				   (unsigned long long)probe->offset);
	return NULL;
}

struct cb_error *cb_probes_add(struct cb_probes *probes)
{
	const char *list = find_list();
	/* A container starts without it. perf would mount it too, but the probes come first. */
	if (access(list, F_OK) && errno == ENOENT && mount("nodev", TRACEFS, "tracefs", 0, NULL) &&
	    errno != EBUSY)
		return cb_error_os(errno,
				   "placing probes needs root privileges and tracefs: use sudo; "
				   "cannot mount " TRACEFS);
	CB_AUTO_FD int fd = open_list(list);
	if (fd < 0)
		return explain_refusal(list);
	remove_orphans(list);
	probes->list = list;
	CB_EACH (probe, &probes->places)
		CB_TRY(add_probe(probes, probe, fd));
	return NULL;
}

struct cb_error *cb_probes_read_format(const struct cb_probes *probes, const char *group,
				       const char *event, struct cb_probe_formats *formats)
{
	char path[256];
	snprintf(path, sizeof(path), "%.*sevents/%s/%s/format",
		 (int)(cb_basename(probes->list) - probes->list), probes->list, group, event);
	return cb_probe_formats_read(formats, path);
}

void cb_probes_deinit(struct cb_probes *probes)
{
	if (probes->list && !remove_group(probes->list, probes->group))
		cb_say("cannot remove the probes; try `perf probe -d '%s:*'`", probes->group);
	free(probes->places.items);
	free(probes->covered.items);
	cb_names_deinit(&probes->names);
}
