/* A uftrace directory. The input is its files, in the order below, with SEPARATOR between them.
 * Cores that share the records, in the smallest parts, must get what one core gets. */
#include <fcntl.h>

#include "fuzz.h"
#include "passes/traced_lifetimes.h"
#include "sources/uftrace/hidden.h"
#include "sources/uftrace/reader.h"

#define SEPARATOR "\n8<\n"

static const char *const files[] = {
	"info",		"task.txt",	 "sid-0000000000000001.map",
	"app.sym",	"app.dbg",	 "lib.so.sym",
	"other.so.sym", "1.dat",	 "2.dat",
	"3.dat",	"perf-cpu0.dat",
};

static char directory[] = "/tmp/callblame-fuzz-XXXXXX";
static int descriptors[CB_COUNT(files)], directory_fd;

static void remove_directory(void)
{
	for (size_t i = 0; i < CB_COUNT(files); i++)
		unlinkat(directory_fd, files[i], 0);
	rmdir(directory);
}

/* Links to files in memory, so that no run waits for a disk. */
static void make_directory(const uint8_t *data)
{
	if (!mkdtemp(directory) || (directory_fd = open(directory, O_DIRECTORY)) < 0)
		abort();
	atexit(remove_directory);
	for (size_t i = 0; i < CB_COUNT(files); i++) {
		descriptors[i] = fuzz_file(data, 0);
		if (symlinkat(fuzz_path(descriptors[i]).text, directory_fd, files[i]))
			abort();
	}
}

/* The same for equal trees, in whatever order their nodes came. */
static uint64_t digest(const struct cb_profile *profile, const struct cb_tree *tree)
{
	uint64_t sum = profile->notes.count;
	for (cb_node node = 1; node < tree->count; node++) {
		uint64_t hash = cb_tree_self(tree, tree->links[node].parent, CB_CALLS) + 1;
		for (enum cb_value value = 0; value < CB_VALUES; value++)
			hash = cb_mix(hash + cb_tree_self(tree, node, value));
		sum += hash;
	}
	return sum;
}

static bool read_directory(size_t choice, unsigned cores, uint64_t *ret)
{
	CB_SCOPED(cb_settings, settings);
	fuzz_must(cb_settings_init(&settings));
	CB_SCOPED(cb_profile, profile);
	profile.keep_tasks = choice & 1;
	CB_SCOPED(cb_uf_recording, recording);
	struct cb_event *event;
	fuzz_must(cb_profile_event(&profile, "", CB_EVENT_TRACE, &event));
	CB_SCOPED(cb_traced_lifetimes, lifetimes);
	cb_traced_lifetimes_init(&lifetimes, &profile, &settings, event);
	if (!fuzz_accepted(cb_uf_recording_open(&recording, directory, &profile, &settings)))
		return false;
	recording.cores = cores;
	if (cores > 1)
		recording.least_part = 128;
	if (!fuzz_accepted(cb_uf_read_records(&recording, event, cores == 1 && (choice & 2))))
		return false;
	bool paired = fuzz_accepted(cb_traced_lifetimes_add(&lifetimes, &recording, NULL));
	*ret = digest(&profile, &event->tree);
	if (cores == 1 && paired) {
		fuzz_must(cb_uf_hidden_note(&recording, &event->tree, &(struct cb_uf_hidden){ 0 }));
		fuzz_reports(&profile, choice / 4);
	}
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!directory_fd)
		make_directory(data);
	const uint8_t *at = data, *end = data + size;
	for (size_t i = 0; i < CB_COUNT(files); i++) {
		const uint8_t *stop = memmem(at, (size_t)(end - at), SEPARATOR, strlen(SEPARATOR));
		if (ftruncate(descriptors[i], 0) ||
		    pwrite(descriptors[i], at, (size_t)((stop ? stop : end) - at), 0) < 0)
			abort();
		at = stop ? stop + strlen(SEPARATOR) : end;
	}

	uint64_t alone, shared;
	bool accepted = read_directory(size, 1, &alone);
	/* A scout may read a damaged side file that the records before a damaged one do not need.
	 */
	if (read_directory(size, 2 + size / 32 % 2, &shared) && (!accepted || shared != alone))
		abort();
	return 0;
}
