/* A recorded program that writes over the memory that it shares with the command. The input is a
 * byte of options, and then a list of moves. Whatever they do, the report must come. */
#include <errno.h>
#include <libgen.h>

#include "fuzz.h"
#include "passes/recorded.h"

#define MOST_MOVES 64
#define MOST_PLACES 256
#define MOST_CHUNKS 3
#define CALLS 3

enum option { KEEP_SIZES = 1, KEEP_TASKS = 2, KEEP_OFFSETS = 4, NO_PLAN = 8 };
enum action { STEP, EXIT, START, GROW, POKE, FILL, ACTIONS };

struct move {
	uint8_t action;
	uint8_t place, offset; /* the offset is in words of 4 bytes */
	uint8_t length;	       /* of a poke, less 1; or of a fill, in words of 8 bytes */
	uint8_t bytes[8];
};

struct program {
	struct cb_recorded *recorded;
	unsigned options;
	bool running, scribbled;
	uint32_t serial;
	char *nodes;
	uint32_t chunk, next; /* the number of that chunk of nodes, and the offset for a record */
	uint64_t calls;
	/* Where each structure lies, so that a poke seldom misses. */
	struct place {
		char *start, *end;
	} places[MOST_PLACES];
	size_t count;
};

static struct program program;
static char sample[2 * PATH_MAX];

/* NOLINTBEGIN(bugprone-reserved-identifier): the names that the linker's --wrap uses */
int __wrap_kill(pid_t pid, int signal);
struct cb_error *__wrap_cb_binary_cache_open(struct cb_binary_cache *cache, const char *path,
					     struct cb_binary **ret);
__typeof__(__wrap_cb_binary_cache_open) __real_cb_binary_cache_open;

/* The command may only ask whether one process exists. */
int __wrap_kill(pid_t pid, int signal)
{
	if (signal || pid <= 0)
		abort();
	errno = ESRCH;
	return program.running && pid == getpid() ? 0 : -1;
}

/* No path from the input is opened. */
struct cb_error *__wrap_cb_binary_cache_open(struct cb_binary_cache *cache, const char *path,
					     struct cb_binary **ret)
{
	*ret = NULL;
	return strcmp(path, sample) ? cb_error_os(ENOENT, "cannot open %s", path)
				    : __real_cb_binary_cache_open(cache, path, ret);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void find_sample(void)
{
	char self[PATH_MAX];
	if (!realpath("/proc/self/exe", self))
		abort();
	snprintf(sample, sizeof(sample), "%s/unit/samples/pie", dirname(dirname(self)));
	unsetenv("DEBUGINFOD_URLS");
}

static void *add_place(void *start, size_t size)
{
	if (program.count < MOST_PLACES)
		program.places[program.count++] = (struct place){ start, (char *)start + size };
	return start;
}

/* NULL if the input has spoiled the bitmap. */
static void *take(uint64_t size, uint64_t *offset)
{
	struct cb_shared_file *file = &program.recorded->session.file;
	void *start = NULL;
	if ((*offset = cb_units_take(&file->units, size)))
		fuzz_must(cb_shared_file_peek(file, *offset, &start));
	return start ? add_place(start, size) : NULL;
}

static void *push(enum cb_chunk_kind kind)
{
	struct cb_shared *header = program.recorded->session.file.header;
	uint64_t offset;
	struct cb_chunk *chunk = take(CB_SMALLEST_UNIT, &offset);
	if (chunk)
		*chunk = (struct cb_chunk){ atomic_exchange(&header->newest, offset), offset,
					    CB_SMALLEST_UNIT, kind };
	return chunk;
}

static void step(void)
{
	unsigned pause;
	program.recorded->next_look = 0;
	fuzz_must(cb_recorded_step(program.recorded, &pause));
}

static void load_sample(void)
{
	struct cb_request_chunk *request = push(CB_CHUNK_REQUEST);
	if (!request)
		return;
	struct cb_module_request *module = add_place(request->modules, sizeof(*module));
	*module = (struct cb_module_request){ "\x01\x23\x45\x67\x89\xab\xcd\xef", 8,
					      .is_program = true };
	strncpy(module->path, sample, sizeof(module->path) - 1);
	request->pid = (uint32_t)getpid();
	request->count = 1;
}

static uint32_t add_record(uint32_t parent, uint64_t key, int64_t live)
{
	if (!cb_segment_has_room(program.next))
		program.next = roundup(program.next, CB_SEGMENT_SIZE);
	((struct cb_nodes_chunk *)program.nodes)->claimed = program.next / CB_SEGMENT_SIZE;
	uint32_t reference = cb_reference(program.chunk, program.next);
	struct cb_record *record = add_place(program.nodes + program.next, cb_record_size(key));
	*record = (struct cb_record){ .key = key, .parent = parent, .reference = reference };
	if (cb_key_is(key, CB_KEYS_TALLY))
		*(struct cb_tally *)record = (struct cb_tally){ .record = *record,
								.calls = CALLS,
								.bytes = 24,
								.temporary = 1,
								.live = live,
								.share = 2 * live };
	program.next += cb_record_size(key);
	return reference;
}

/* An address in a function of the sample, or in file 0, as a module with no plan has. */
static uint64_t location(enum cb_key_kind kind, size_t function, unsigned offset)
{
	const struct cb_recorded_files *files = &program.recorded->session.files;
	const struct cb_targets *targets =
		&files->by_number.items[files->by_number.count > 1]->targets;
	if (program.options & NO_PLAN || !targets->count)
		return cb_location_key(kind, 0, 4096 * function + offset);
	return cb_location_key(kind, 1,
			       targets->items[function % targets->count].function.start + offset);
}

/* One of each kind of record. */
static void add_thread(char *nodes, uint32_t chunk)
{
	program.nodes = add_place(nodes, sizeof(struct cb_nodes_chunk));
	program.chunk = chunk;
	program.next = (uint32_t)cb_segment_offset(chunk, 0);
	uint32_t root = add_record(0, cb_key(CB_KEY_TASK, 1 + chunk), 0), node = root;
	for (enum cb_key_kind kind = CB_KEY_RETURN; kind <= CB_KEY_EXACT; kind++)
		node = add_record(node, location(kind, kind, 5), 0);
	node = add_record(node, cb_key(CB_KEY_GAP, 0), 0);
	uint32_t tally = add_record(node, location(CB_KEY_ENTRY, 4 + chunk, 0), 16);
	add_record(tally, cb_key(CB_KEY_SIZE, 8), 8);
	add_record(root, cb_key(CB_KEY_FREED, tally), -8);
	add_record(add_record(root, location(CB_KEY_INLINED, 7, 0), 0), cb_key(CB_KEY_RANGE, 4), 8);
	program.calls += UINT64_C(2) * CALLS;
}

static void start(void)
{
	load_sample();
	step();
	struct cb_process_chunk *process = push(CB_CHUNK_PROCESS);
	if (!process)
		return;
	process->serial = ++program.serial;
	process->pid = (uint32_t)getpid();
	process->pid_namespace = program.recorded->session.pid_namespace;
	strcpy(process->command, "sample");
	program.running = true;
	add_thread((char *)process + CB_SEGMENT_SIZE, 0);
	push(CB_CHUNK_EXEC);
	load_sample();
}

static void grow(void)
{
	uint64_t offset;
	bool may = program.running && program.chunk < MOST_CHUNKS;
	char *nodes = may ? take(cb_nodes_size(program.chunk + 1), &offset) : NULL;
	if (!nodes)
		return;
	((struct cb_nodes_chunk *)program.nodes)->next = offset;
	add_thread(nodes, program.chunk + 1);
}

static void scribble(const struct move *move, size_t length)
{
	struct place place = program.places[move->place % program.count];
	char *at = place.start + (size_t)move->offset * 4 % (size_t)(place.end - place.start);
	for (size_t i = 0; i < length && at < place.end; i++)
		*at++ = (char)move->bytes[i % sizeof(move->bytes)];
	program.scribbled = true;
}

static void play(const struct move *move)
{
	switch (move->action % ACTIONS) {
	case STEP:
		step();
		break;
	case EXIT:
		program.running = false;
		break;
	case START:
		start();
		break;
	case GROW:
		grow();
		break;
	case POKE:
		scribble(move, 1 + move->length % sizeof(move->bytes));
		break;
	default:
		scribble(move, move->length * sizeof(move->bytes));
	}
}

static void report(struct cb_profile *profile, size_t choice)
{
	static const char *const reports[] = { "callers,top,tree", "pprof" };
	CB_SCOPED(cb_settings, settings);
	fuzz_must(cb_settings_init(&settings));
	fuzz_must(cb_settings_set(&settings, "output", "/dev/null"));
	fuzz_must(cb_settings_set(&settings, "watch", "*"));
	fuzz_must(cb_settings_set(&settings, "report", reports[choice % CB_COUNT(reports)]));
	fuzz_must(cb_emit(profile, &settings, NULL));
	fuzz_reports(profile, choice);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size || size > 1 + MOST_MOVES * sizeof(struct move))
		return -1;
	if (!*sample)
		find_sample();
	CB_SCOPED(cb_watches, watches);
	CB_SCOPED(cb_profile, profile);
	CB_SCOPED(cb_recorded, recorded);
	profile.keep_sizes = *data & KEEP_SIZES;
	profile.keep_tasks = *data & KEEP_TASKS;
	profile.keep_offsets = *data & KEEP_OFFSETS;
	fuzz_must(cb_watches_parse(&watches, "allocations, *"));
	fuzz_must(cb_recorded_init(&recorded, &profile, &watches, "recorder.so"));
	program = (struct program){ .recorded = &recorded, .options = *data };
	struct cb_shared *header = add_place(recorded.session.file.header, sizeof(*header));
	add_place(&header->command, sizeof(*header) - offsetof(struct cb_shared, command) + 16);
	start();
	for (size_t at = 1; at + sizeof(struct move) <= size; at += sizeof(struct move))
		play((const struct move *)(data + at));
	/* Either would stop the recorders without a word. */
	bool stopped = header->command != (uint32_t)gettid() ||
		       memcmp(header->magic, CB_SHARED_MAGIC, sizeof(CB_SHARED_MAGIC)) != 0;
	step();
	fuzz_must(cb_recorded_finish(&recorded));
	fuzz_must(cb_recorder_session_note(&recorded.session, true));
	bool exact = recorded.placer.event->tree.sums[CB_CALLS] == program.calls;
	if (recorded.session.damaged ? !program.scribbled
				     : stopped || !(exact || program.scribbled))
		abort();
	report(&profile, *data >> 4);
	return 0;
}
