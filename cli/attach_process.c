#include "cli/attach_process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#define DELETED " (deleted)"
/* A thread inherits the probes from one that has them, so only a chain of threads that each
 * started the next just before we came to it could outlast this many looks. */
#define MOST_LOOKS 8

static bool cut_deleted(char *name)
{
	bool deleted = cb_ends_with(name, DELETED);
	if (deleted)
		name[strlen(name) - strlen(DELETED)] = '\0';
	return deleted;
}

/* "START-END r-xp OFFSET DEVICE INODE   NAME" */
static struct cb_error *read_mapping(void *context, char *line)
{
	struct cb_tracee *target = context;
	struct cb_code_mapping mapping = { .start = strtoull(line, &line, 16) };
	mapping.end = strtoull(line + 1, &line, 16);
	if (strlen(line) < strlen(" r-xp ") || line[3] != 'x')
		return NULL;
	mapping.offset = strtoull(line + strlen(" r-xp "), &line, 16);
	for (int field = 0; field < 2 && *line; field++)
		line += 1 + strcspn(line + 1, " ");
	char *name = cb_trim(line);
	CB_SCOPED(cb_buf, path);
	if (cut_deleted(name))
		cb_buf_printf(&path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, target->live_thread,
			      mapping.start, mapping.end);
	else
		cb_buf_printf(&path, "/proc/self/fd/%d%s", target->root, name);
	CB_TRY(cb_buf_check(&path));
	if (*name == '/')
		CB_TRY(cb_map_text(&target->texts, path.data, path.length, &mapping.path));
	CB_TRY(cb_map_text(&target->texts, name, strlen(name), &mapping.name));
	return CB_PUSH(&target->mappings, mapping);
}

/* The main thread may have ended before the others, and then /proc shows no files for it. */
static pid_t live_thread(pid_t pid)
{
	char path[64], byte;
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	DIR *folder = opendir(path);
	uint64_t tid = 0;
	for (const struct dirent *entry; folder && !tid && (entry = readdir(folder));) {
		snprintf(path, sizeof(path), "/proc/%.20s/exe", entry->d_name);
		if (readlink(path, &byte, 1) < 0 || !cb_parse_u64(entry->d_name, &tid))
			tid = 0;
	}
	if (folder)
		closedir(folder);
	return tid ? (pid_t)tid : pid;
}

struct cb_error *cb_tracee_read(struct cb_tracee *target)
{
	char path[64], program[PATH_MAX] = "";
	target->live_thread = live_thread(target->pid);
	snprintf(path, sizeof(path), "/proc/%d/exe", target->live_thread);
	if (readlink(path, program, sizeof(program) - 1) < 0)
		return errno == ENOENT ? cb_error_new("process %d runs no program", target->pid)
				       : cb_error_os(errno,
						     "attach needs root privileges: run it with "
						     "sudo; cannot read %s",
						     path);
	cut_deleted(program);
	free(target->program);
	if (!(target->program = strdup(program)))
		return &cb_no_memory;
	snprintf(path, sizeof(path), "/proc/%d/root", target->live_thread);
	if (!target->root && (target->root = open(path, O_PATH | O_CLOEXEC)) < 0)
		return cb_error_os(errno, "cannot open %s", path);
	target->mappings.count = 0;
	snprintf(path, sizeof(path), "/proc/%d/maps", target->live_thread);
	return cb_read_lines(path, read_mapping, target);
}

/* *ret is NULL if no ELF file is there: a JIT may map its code from a file too. */
static struct cb_error *open_file(struct cb_profile *profile, const struct cb_code_mapping *mapping,
				  struct cb_binary **ret)
{
	*ret = NULL;
	struct cb_error *err =
		mapping->path ? cb_binary_cache_open(&profile->files, mapping->path, ret) : NULL;
	if (err && err->os_code != ENOEXEC)
		return cb_error_wrap(err, "%s", mapping->name);
	cb_error_free(err);
	return NULL;
}

struct cb_error *cb_tracee_choose_probes(const struct cb_tracee *target, struct cb_probes *probes,
					 struct cb_run *run)
{
	/* The program has to come first. */
	for (int libraries = 0; libraries < 2; libraries++) {
		CB_EACH (mapping, &target->mappings) {
			struct cb_binary *binary = NULL;
			if (libraries || !strcmp(mapping->name, target->program))
				CB_TRY(open_file(run->profile, mapping, &binary));
			if (binary)
				CB_TRY(cb_probes_choose(probes, run, mapping->name, mapping->path));
		}
	}
	return probes->covered.count ? cb_probes_settle(probes, run)
				     : cb_error_new("process %d has ended", target->pid);
}

static struct cb_error *follow_thread(struct cb_tracee *target, struct cb_live *live, pid_t tid)
{
	uint32_t id;
	if (cb_map_find(&target->threads, &tid, sizeof(tid), &id))
		return NULL;
	CB_TRY(cb_map_add(&target->threads, &tid, sizeof(tid), &id));
	CB_TRY(cb_rings_follow(&live->rings, tid, false));
	char path[64], name[32];
	snprintf(path, sizeof(path), "/proc/%d/task/%d/comm", target->pid, tid);
	CB_AUTO_CLOSE FILE *file = fopen(path, "re");
	return file && fgets(name, sizeof(name), file)
		       ? cb_machine_name(&live->perf->reader.machine, (uint32_t)tid, cb_trim(name))
		       : NULL;
}

static struct cb_error *follow_threads(struct cb_tracee *target, struct cb_live *live)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/task", target->pid);
	DIR *folder = opendir(path);
	if (!folder)
		return cb_error_os(errno, "cannot open %s", path);
	struct cb_error *err = NULL;
	uint64_t tid;
	for (const struct dirent *entry; !err && (entry = readdir(folder));)
		if (cb_parse_u64(entry->d_name, &tid))
			err = follow_thread(target, live, (pid_t)tid);
	closedir(folder);
	return err;
}

/* The name may lead to another file here, or to none, so the module is given the right one. */
static struct cb_error *state_mapping(const struct cb_tracee *target, struct cb_probes *probes,
				      struct cb_perf_collector *perf,
				      const struct cb_code_mapping *mapping)
{
	struct cb_binary *binary;
	struct cb_mapped_file file = { .path = *mapping->name ? mapping->name : "//anon" };
	CB_TRY(open_file(perf->collector.profile, mapping, &binary));
	if (binary) {
		for (const char *hex = binary->build_id; *hex; hex += 2)
			file.build_id.bytes[file.build_id.length++] =
				(uint8_t)strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
		const struct cb_module *module;
		CB_TRY(cb_profile_loaded_module(perf->collector.profile, file.path, binary,
						&module));
		/* It may have come since the probes were chosen. */
		file.loaded = !cb_probes_cover(probes, binary);
	}
	struct cb_mapping code = { mapping->start, mapping->end, mapping->offset, .file = &file };
	return cb_machine_map(&perf->reader.machine, (uint32_t)target->pid, code);
}

struct cb_error *cb_tracee_follow(struct cb_tracee *target, struct cb_probes *probes,
				  struct cb_live *live)
{
	size_t known = SIZE_MAX;
	for (int look = 0; look < MOST_LOOKS && known != target->threads.count; look++) {
		known = target->threads.count;
		CB_TRY(follow_threads(target, live));
	}
	/* From here on, the kernel tells of each change. */
	CB_TRY(cb_tracee_read(target));
	CB_EACH (mapping, &target->mappings)
		CB_TRY(state_mapping(target, probes, live->perf, mapping));
	return NULL;
}

void cb_tracee_deinit(struct cb_tracee *target)
{
	if (target->root > 0)
		close(target->root);
	free(target->program);
	free(target->mappings.items);
	cb_map_deinit(&target->texts);
	cb_map_deinit(&target->threads);
}
