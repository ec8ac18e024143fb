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

const char *const cb_probe_events[] = { "call", "sized", "array", NULL };

struct cb_error *cb_probes_open(struct cb_probes *probes, const struct cb_run *run,
				const char *path, struct cb_binary *binary,
				struct cb_symbol_functions *functions)
{
	bool allocations;
	CB_TRY(cb_symbol_functions_init(functions, path, binary, &run->watches));
	CB_TRY(cb_watches_match_allocator(&run->watches, &allocations));
	return allocations ? cb_symbol_functions_find_heap(functions, &probes->names) : NULL;
}

struct cb_error *cb_probes_watched(struct cb_probes *probes, const struct cb_run *run,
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
	if (!cb_watches_match(&run->watches, ret) || ret->name->stage == CB_STAGE_THUNK ||
	    ret->name->stage == CB_STAGE_COLD)
		ret->name = NULL;
	return NULL;
}

bool cb_probes_cover(const struct cb_probes *probes, const struct cb_binary *binary)
{
	CB_EACH (covered, &probes->covered)
		if (*covered == binary)
			return true;
	return false;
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
	CB_EACH (function, &binary->functions) {
		struct cb_function watched;
		struct cb_probe probe = { .path = way };
		CB_TRY(cb_probes_watched(probes, run, &functions, function, &watched));
		if (!watched.name || !cb_binary_offset_of(binary, function->address, &probe.offset))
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
		CB_TRY(cb_symbol_size_rule(&functions, function, &watched, &probe.rule,
					   &(uint8_t){ 0 }));
		if (function->indirect)
			CB_TRY(cb_profile_note(
				run->profile, CB_LOSS,
				"%s in %s is chosen when the program starts, so it cannot be "
				"probed; `callblame run` without --perf counts its calls",
				function->name, cb_basename(path)));
		else
			CB_TRY(CB_PUSH(&probes->places, probe));
	}
	return NULL;
}

struct cb_error *cb_probes_settle(struct cb_probes *probes, const struct cb_run *run)
{
	snprintf(probes->group, sizeof(probes->group), CB_OWN_GROUP "%d", getpid());
	const struct cb_binary *program = probes->covered.items[0];
	if (!(probes->arch = program->arch))
		return cb_error_new("only x86-64 programs can be probed");
	if (probes->places.count)
		return NULL;
	if (program->stripped)
		return cb_error_new("%s is stripped, and no watched function was found to probe: "
				    "run a build that keeps its symbols",
				    run->program.path);
	return cb_error_new(
		"no function of %s or its libraries matches WATCH; it may have been inlined",
		run->program.path);
}

/* The kernel takes milliseconds to let go of each event, so probes with the same fields share one.
 */
static const char *event_of(const struct cb_probe *probe)
{
	return cb_probe_events[probe->rule.count ? 2 : probe->rule.size ? 1 : 0];
}

static void add_field(struct cb_buf *buf, const struct cb_arch *arch, const char *name,
		      unsigned argument)
{
	if (argument > arch->argument_count)
		cb_buf_printf(buf, " %s=$stack%u:u64", name,
			      argument - arch->argument_count - 1 + arch->words_before_arguments);
	else if (argument)
		cb_buf_printf(buf, " %s=%s:u64", name, arch->arguments[argument - 1].fetch);
}

/* Appends what follows "p:GROUP/" in uprobe_events. */
static void describe(const struct cb_probes *probes, const struct cb_probe *probe, const char *path,
		     struct cb_buf *buf)
{
	cb_buf_printf(buf, "%s %s:0x%llx caller=%s:u64", event_of(probe), path,
		      (unsigned long long)probe->offset, probes->arch->fetch_caller);
	add_field(buf, probes->arch, "size", probe->rule.size);
	add_field(buf, probes->arch, "count", probe->rule.count);
	/* The name itself may be too long for a field. */
	cb_buf_printf(buf, " symbol_crc=\\%u:u32", cb_symbol_crc(probe->symbol));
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
	for (const char *const *event = cb_probe_events; *event; event++)
		removed &= remove_event(list, group, *event);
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
