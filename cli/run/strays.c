#include "cli/run/strays.h"

#include <dirent.h>
#include <fcntl.h>

#include "callblame/libc.h"
#include "passes/recorded.h"
#include "sources/recorder/launch.h"
#include "sources/recorder/proc.h"

#define MOST_PROCESSES 65536
#define REST_FACTOR 100
/* In /proc/PID/stat. It is 0 during an exec and after an exit, and 1 if we may not know. */
#define START_OF_CODE 26

static uint64_t next_search;

static FILE *open_file(pid_t pid, const char *name)
{
	char path[96];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

size_t cb_list_children(pid_t pid, pid_t tid, pid_t *pids, size_t capacity)
{
	char name[32];
	snprintf(name, sizeof(name), "task/%d/children", tid);
	CB_AUTO_CLOSE FILE *file = open_file(pid, name);
	size_t count = 0;
	for (char word[16]; file && count < capacity && fscanf(file, "%15s", word) == 1;)
		pids[count++] = (pid_t)strtol(word, NULL, 10);
	return count;
}

static size_t list_all_children(pid_t pid, pid_t *pids, size_t capacity)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	DIR *tasks = opendir(path);
	size_t count = 0;
	uint64_t tid;
	for (struct dirent *entry; tasks && (entry = readdir(tasks));)
		if (cb_parse_u64(entry->d_name, &tid))
			count += cb_list_children(pid, (pid_t)tid, pids + count, capacity - count);
	if (tasks)
		closedir(tasks);
	return count;
}

/* True only if the whole file was read. */
static bool lacks(pid_t pid, const char *name, char separator, const char *text)
{
	CB_AUTO_CLOSE FILE *file = open_file(pid, name);
	CB_AUTO_FREE char *entry = NULL;
	for (size_t capacity = 0; file && getdelim(&entry, &capacity, separator, file) > 0;)
		if (strstr(entry, text))
			return false;
	return file && feof(file);
}

static bool cannot_start_recorder(pid_t pid, const char *program)
{
	return lacks(pid, "environ", '\0', CB_RECORDER_VARIABLE) ||
	       lacks(pid, "environ", '\0', CB_PRELOAD_VARIABLE) ||
	       cb_launch_skip_reason(AT_FDCWD, program);
}

/* A program has our variables before the recorder starts, and our memory after that, when it may
 * write over its environment. Both files are empty during an exec, so they are read twice between
 * signs of one program. Under ldd, the loader runs no program. */
static bool is_stray(pid_t pid, const char *program)
{
	uint64_t code = cb_proc_stat(pid, START_OF_CODE);
	for (int pass = 0; pass < 2; pass++)
		if (code <= 1 || !cannot_start_recorder(pid, program) ||
		    !lacks(pid, "environ", '\0', "LD_TRACE_LOADED_OBJECTS=") ||
		    !lacks(pid, "maps", '\n', CB_SHARED_FILE) ||
		    cb_proc_stat(pid, START_OF_CODE) != code)
			return false;
	return true;
}

bool cb_strays_are_due(void)
{
	if (!next_search)
		next_search = cb_clock_now() + CB_STRAY_INTERVAL_NS;
	return cb_clock_now() >= next_search;
}

void cb_strays_find(const pid_t *roots, size_t count, char *name, size_t size)
{
	static pid_t pids[MOST_PROCESSES];
	uint64_t start = cb_clock_worked();
	memcpy(pids, roots, count * sizeof(*pids));
	while (count) {
		pid_t pid = pids[--count];
		char link[32], path[PATH_MAX] = "";
		snprintf(link, sizeof(link), "/proc/%d/exe", pid);
		if (readlink(link, path, sizeof(path) - 1) > 0 && !cb_module_at(path).loader &&
		    is_stray(pid, link))
			strncpy(name, cb_basename(path), size - 1);
		count += list_all_children(pid, pids + count, MOST_PROCESSES - count);
	}
	next_search = cb_clock_now() +
		      MAX(CB_STRAY_INTERVAL_NS / 2, REST_FACTOR * (cb_clock_worked() - start));
}
