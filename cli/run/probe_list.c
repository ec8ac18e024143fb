/* Probes go straight into the kernel's list: `perf probe` takes a process for each, and would
 * put a second one on the function's PLT stub. */
#include "cli/run/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>

#include "binary/symbols.h"
#include "callblame/say.h"
#include "sources/perf/header.h"

#define TRACEFS "/sys/kernel/tracing"

const char *const cb_probe_events[] = { "call", "sized", "array", "allocation", "free", "result" };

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
	if (probe->event == CB_PROBE_FREE) {
		add_argument(buf, arch, "block", probe->rule.frees, 0, 0);
		add_argument(buf, arch, "length", probe->length, 0, 0);
		cb_buf_printf(buf, " forwards=\\%u:u8", probe->rule.forwards);
	} else if (probe->event == CB_PROBE_RESULT) {
		cb_buf_printf(buf, " result=%s:u64 place=%s:u64", fetch[probe->exit.value],
			      probe->exit.place == CB_NO_REGISTER ? "\\0"
								  : fetch[probe->exit.place]);
	} else {
		add_call_fields(buf, arch, probe);
	}
	if (probe->event == CB_PROBE_ALLOCATION || probe->event == CB_PROBE_FREE)
		cb_buf_printf(buf, " pool=\\%u:u8", probe->pool);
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
