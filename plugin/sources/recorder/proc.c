#include "sources/recorder/proc.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define PATH_SIZE 64
/* In place of a namespace, in the keys of cb_living. */
#define ANY 0
#define UNKNOWN 1

static const char *path_of(char path[static PATH_SIZE], pid_t pid, const char *name)
{
	snprintf(path, PATH_SIZE, "/proc/%d/%s", pid ? pid : getpid(), name);
	return path;
}

/* The start of a file, or "". */
static char *read_text(const char *path, char *text, size_t size)
{
	CB_AUTO_CLOSE FILE *file = fopen(path, "re");
	text[file ? fread(text, 1, size - 1, file) : 0] = '\0';
	return text;
}

uint64_t cb_proc_stat(pid_t pid, enum cb_stat_field field)
{
	char path[PATH_SIZE], text[1024]; /* PID (COMMAND) STATE PARENT... */
	const char *at = strrchr(read_text(path_of(path, pid, "stat"), text, sizeof(text)), ')');
	for (unsigned number = 2; at && number < field; number++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

uint64_t cb_proc_pid_namespace(pid_t pid)
{
	char path[PATH_SIZE];
	struct stat status;
	return stat(path_of(path, pid, "ns/pid"), &status) ? 0 : status.st_ino;
}

bool cb_proc_status(pid_t pid, const char *name, int base, uint64_t *ret)
{
	char path[PATH_SIZE], line[512];
	CB_AUTO_CLOSE FILE *file = fopen(path_of(path, pid, "status"), "re");
	while (file && fgets(line, sizeof(line), file)) {
		if (cb_starts_with(line, name) && strchr(line, '\t')) {
			*ret = strtoull(strrchr(line, '\t'), NULL, base);
			return true;
		}
	}
	return false;
}

struct cb_resident cb_proc_resident(pid_t pid)
{
	char path[PATH_SIZE], text[128]; /* SIZE RESIDENT SHARED..., in pages */
	char *at = read_text(path_of(path, pid, "statm"), text, sizeof(text));
	uint64_t page = (uint64_t)getpagesize(), all = strtoull(at + strcspn(at, " "), &at, 10);
	uint64_t shared = strtoull(at, NULL, 10);
	return (struct cb_resident){ all * page, (all - MIN(all, shared)) * page };
}

/* A limit may be set on any of a cgroup's ancestors. */
static uint64_t cgroup_limit(const char *root, char *group, const char *name)
{
	uint64_t least = UINT64_MAX, limit;
	for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
		char path[PATH_MAX], text[32];
		*end = '\0';
		snprintf(path, sizeof(path), "%s%s/%s", root, group, name);
		if (cb_parse_u64(cb_trim(read_text(path, text, sizeof(text))), &limit))
			least = MIN(least, limit);
	}
	return least;
}

uint64_t cb_memory_limit(void)
{
	struct rlimit addresses = { .rlim_cur = RLIM_INFINITY };
	getrlimit(RLIMIT_AS, &addresses);
	uint64_t least = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
	CB_AUTO_CLOSE FILE *file = fopen("/proc/self/cgroup", "re");
	for (char line[1024]; file && fgets(line, sizeof(line), file);) {
		char *first = strstr(cb_trim(line), "memory:/");
		uint64_t limit = UINT64_MAX;
		if (cb_starts_with(line, "0::"))
			limit = cgroup_limit("/sys/fs/cgroup", line + strlen("0::"), "memory.max");
		else if (first)
			limit = cgroup_limit("/sys/fs/cgroup/memory", strchr(first, '/'),
					     "memory.limit_in_bytes");
		least = MIN(least, limit);
	}
	return MIN(least, addresses.rlim_cur);
}

static struct cb_error *add_living(struct cb_living *living, pid_t pid, uint64_t since)
{
	uint64_t start = cb_proc_stat(pid, CB_STAT_START_TIME), own = (uint64_t)pid;
	if (start && start < since)
		return NULL;
	errno = 0;
	if (!cb_proc_status(pid, "NSpid:", 10, &own) && (errno == ENOMEM || errno == EMFILE))
		living->complete = false;
	uint64_t pid_namespace = cb_proc_pid_namespace(pid);
	const uint64_t keys[][2] = { { ANY, own },
				     { pid_namespace ? pid_namespace : UNKNOWN, own } };
	uint32_t id;
	CB_TRY(cb_map_add(&living->ids, keys[0], sizeof(*keys), &id));
	return cb_map_add(&living->ids, keys[1], sizeof(*keys), &id);
}

struct cb_error *cb_living_find(struct cb_living *living)
{
	uint64_t since = cb_proc_stat(0, CB_STAT_START_TIME), pid;
	DIR *proc = opendir("/proc");
	struct cb_error *err = NULL;
	living->complete = proc;
	for (struct dirent *entry; proc && !err && (entry = readdir(proc));)
		if (cb_parse_u64(entry->d_name, &pid))
			err = add_living(living, (pid_t)pid, since);
	if (proc)
		closedir(proc);
	return err;
}

bool cb_living_has(const struct cb_living *living, uint64_t pid_namespace, uint32_t pid)
{
	const uint64_t keys[][2] = { { pid_namespace, pid }, { UNKNOWN, pid } };
	uint32_t id;
	return !living->complete || cb_map_find(&living->ids, keys[0], sizeof(*keys), &id) ||
	       cb_map_find(&living->ids, keys[1], sizeof(*keys), &id);
}

void cb_living_deinit(struct cb_living *living)
{
	cb_map_deinit(&living->ids);
}
