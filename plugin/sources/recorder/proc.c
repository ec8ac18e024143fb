#include "sources/recorder/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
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

int cb_proc_open(pid_t pid, const char *name)
{
	char path[PATH_SIZE];
	return open(path_of(path, pid, name), O_RDONLY | O_CLOEXEC);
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

pid_t cb_proc_outer_id(pid_t pid, uint64_t pid_namespace, uint32_t inner)
{
	char path[PATH_SIZE];
	DIR *folder = opendir(pid ? path_of(path, pid, "task") : "/proc");
	uint64_t id = 0, own;
	bool found = false;
	for (struct dirent *entry; folder && !found && (entry = readdir(folder));)
		found = cb_parse_u64(entry->d_name, &id) &&
			cb_proc_pid_namespace((pid_t)id) == pid_namespace &&
			cb_proc_status((pid_t)id, "NSpid:", 10, &own) && own == inner;
	if (folder)
		closedir(folder);
	return found ? (pid_t)id : 0;
}

struct cb_resident cb_proc_resident(pid_t pid)
{
	char path[PATH_SIZE], text[128]; /* SIZE RESIDENT SHARED..., in pages */
	char *at = read_text(path_of(path, pid, "statm"), text, sizeof(text));
	uint64_t page = (uint64_t)getpagesize(), all = strtoull(at + strcspn(at, " "), &at, 10);
	uint64_t shared = strtoull(at, NULL, 10);
	return (struct cb_resident){ all * page, (all - MIN(all, shared)) * page };
}

bool cb_proc_descends(pid_t pid, pid_t ancestor)
{
	while (pid && pid != ancestor)
		pid = (pid_t)cb_proc_stat(pid, CB_STAT_PARENT);
	return pid;
}

/* The main thread is a zombie too if it has left others running. */
bool cb_proc_is_zombie(pid_t pid)
{
	return !cb_proc_resident(pid).all && cb_proc_stat(pid, CB_STAT_THREADS) == 1;
}

/* Where one version of cgroups keeps its limit, and which lines of memory.stat cannot be dropped.
 */
struct cgroup_files {
	const char *root, *limit, *anonymous, *shared;
};

struct cgroup_memory {
	uint64_t limit;
	double fullness;
};

static uint64_t number_after(const char *text, const char *name)
{
	const char *line = strstr(text, name);
	return line ? strtoull(line + strlen(name), NULL, 10) : 0;
}

/* A limit may be set on any of a cgroup's ancestors. */
static void read_cgroup(const struct cgroup_files *files, char *group, struct cgroup_memory *memory)
{
	for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
		char path[PATH_MAX], text[4096];
		uint64_t limit;
		*end = '\0';
		snprintf(path, sizeof(path), "%s%s/%s", files->root, group, files->limit);
		if (!cb_parse_u64(cb_trim(read_text(path, text, sizeof(text))), &limit))
			continue;
		memory->limit = MIN(memory->limit, limit);
		snprintf(path, sizeof(path), "%s%s/memory.stat", files->root, group);
		*text = '\n';
		read_text(path, text + 1, sizeof(text) - 1);
		uint64_t used =
			number_after(text, files->anonymous) + number_after(text, files->shared);
		memory->fullness = MAX(memory->fullness, (double)used / (double)MAX(limit, 1));
	}
}

static struct cgroup_memory read_cgroups(void)
{
	static const struct cgroup_files v2 = { "/sys/fs/cgroup", "memory.max", "\nanon ",
						"\nshmem " };
	static const struct cgroup_files v1 = { "/sys/fs/cgroup/memory", "memory.limit_in_bytes",
						"\ntotal_rss ", "\ntotal_shmem " };
	struct cgroup_memory memory = { .limit = UINT64_MAX };
	CB_AUTO_CLOSE FILE *file = fopen("/proc/self/cgroup", "re");
	for (char line[1024]; file && fgets(line, sizeof(line), file);) {
		char *first = strstr(cb_trim(line), "memory:/");
		if (cb_starts_with(line, "0::"))
			read_cgroup(&v2, line + strlen("0::"), &memory);
		else if (first)
			read_cgroup(&v1, strchr(first, '/'), &memory);
	}
	return memory;
}

uint64_t cb_memory_limit(void)
{
	struct rlimit addresses = { .rlim_cur = RLIM_INFINITY };
	getrlimit(RLIMIT_AS, &addresses);
	uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
	uint64_t limit = read_cgroups().limit;
	return MIN(MIN(machine, limit), addresses.rlim_cur);
}

double cb_cgroup_fullness(void)
{
	return read_cgroups().fullness;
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
