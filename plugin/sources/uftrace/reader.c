/* Shares a recording's tasks among the cores. A forked child starts from its parent's stack, so
 * each generation waits for the one before. */
#include "sources/uftrace/reader.h"

#include <inttypes.h>

#include "callblame/lines.h"
#include "sources/uftrace/cuts.h"
#include "sources/uftrace/reloads.h"
#include "sources/uftrace/scout.h"
#include "sources/uftrace/spaces.h"
#include "sources/uftrace/thinning.h"

struct crew;

struct hand {
	struct cb_uf_worker worker;
	struct crew *crew;
	pthread_t thread;
	struct cb_error *err;
};

struct crew {
	struct cb_uf_recording *recording;
	pthread_mutex_t lock;
	struct hand hands[CB_UF_MOST_CORES];
	CB_ARRAY(struct cb_uf_task *) tasks; /* by generation, then largest first */
	CB_ARRAY(struct cb_uf_process *) children;
	atomic_uint spare_cores;
	atomic_size_t next;
	size_t end; /* of the generation being read */
};

static void crew_deinit(struct crew *crew)
{
	for (struct hand *hand = crew->hands; hand < crew->hands + CB_UF_MOST_CORES; hand++) {
		cb_uf_worker_deinit(&hand->worker);
		cb_error_free(hand->err);
	}
	free(crew->tasks.items);
	free(crew->children.items);
}

static struct cb_error *take_records(struct cb_uf_walk *walk, struct cb_uf_scouts *scouts)
{
	for (size_t got = 1; got && !walk->stopped;) {
		uint64_t limit;
		CB_TRY(cb_uf_scouts_tend(scouts, walk, &limit));
		CB_TRY(cb_uf_walk_read(walk, limit, &got));
		walk->worker->recording->profile->progress += got;
		for (const char *before = NULL;
		     walk->at != before && cb_uf_walk_has_record(walk);) {
			before = walk->at;
			CB_TRY(cb_uf_walk_advance(walk));
		}
	}
	return NULL;
}

static struct cb_error *read_task(struct cb_uf_worker *worker, struct cb_uf_task *task)
{
	CB_SCOPED(cb_buf, path);
	cb_uf_task_path(&path, worker->recording, task);
	CB_TRY(cb_buf_check(&path));
	CB_AUTO_FD int fd = -1;
	CB_TRY(cb_open_regular(path.data, &fd));
	CB_SCOPED(cb_uf_walk, walk);
	walk = (struct cb_uf_walk){ worker, task, path.data, .fd = fd };
	struct cb_uf_scouts scouts = { 0 };
	CB_TRY(cb_uf_scouts_finish(&scouts, take_records(&walk, &scouts)));
	return cb_uf_walk_finish(&walk);
}

static void *work(void *context)
{
	struct hand *hand = context;
	struct crew *crew = hand->crew;
	for (size_t index; !hand->err && (index = crew->next++) < crew->end;)
		hand->err = read_task(&hand->worker, crew->tasks.items[index]);
	if (hand->err)
		crew->next = crew->end;
	crew->spare_cores++;
	return NULL;
}

static size_t hands_wanted(const struct crew *crew, size_t first)
{
	uint64_t others = 0;
	for (size_t i = first + 1; i < crew->end; i++)
		others += crew->tasks.items[i]->size;
	return others < crew->recording->least_part
		       ? 1
		       : MIN(crew->recording->cores, crew->end - first);
}

static struct cb_error *read_generation(struct crew *crew, size_t first)
{
	size_t wanted = hands_wanted(crew, first), hands = 1;
	crew->next = first;
	crew->spare_cores = crew->recording->cores - (unsigned)wanted;
	while (hands < wanted &&
	       !pthread_create(&crew->hands[hands].thread, NULL, work, &crew->hands[hands]))
		hands++;
	work(&crew->hands[0]);
	for (size_t i = 1; i < hands; i++)
		pthread_join(crew->hands[i].thread, NULL);
	for (size_t i = 0; i < hands; i++) {
		struct cb_error *err = crew->hands[i].err;
		crew->hands[i].err = NULL;
		CB_TRY(err);
	}
	return NULL;
}

/* A child's first record is the exit from the call that made it. */
static struct cb_error *add_child(struct crew *crew, const struct cb_uf_task *task)
{
	if (!task->process->parent || task->tid != task->process->pid)
		return NULL;
	CB_SCOPED(cb_buf, path);
	cb_uf_task_path(&path, crew->recording, task);
	CB_TRY(cb_buf_check(&path));
	CB_AUTO_FD int fd = -1;
	CB_TRY(cb_open_regular(path.data, &fd));
	struct cb_uf_record record;
	if (read(fd, &record, sizeof(record)) != sizeof(record))
		return NULL;
	task->process->mark = cb_uf_mark(record);
	return CB_PUSH(&crew->children, task->process);
}

static int compare_tasks(const void *left, const void *right)
{
	const struct cb_uf_task *a = *(void *const *)left, *b = *(void *const *)right;
	if (a->process->generation != b->process->generation)
		return CB_ORDER(a->process->generation, b->process->generation);
	return a->size != b->size ? CB_ORDER(b->size, a->size) : CB_ORDER(a->tid, b->tid);
}

static struct cb_error *read_tasks(struct crew *crew)
{
	struct cb_uf_forks *forks = &crew->recording->forks;
	CB_EACH (task, &crew->recording->tasks.threads)
		if (task->size)
			CB_TRY(CB_PUSH(&crew->tasks, task));
	CB_SORT(&crew->tasks, compare_tasks);

	for (size_t matched = 0; crew->end < crew->tasks.count;) {
		size_t first = crew->end;
		uint32_t generation = crew->tasks.items[first]->process->generation;
		crew->children.count = 0;
		for (; crew->end < crew->tasks.count &&
		       crew->tasks.items[crew->end]->process->generation == generation;
		     crew->end++)
			CB_TRY(add_child(crew, crew->tasks.items[crew->end]));
		cb_uf_forks_match(forks, matched, crew->children.items, crew->children.count);
		for (size_t i = first; i < crew->end; i++)
			cb_uf_process_begin(crew->tasks.items[i]->process);
		matched = forks->count;
		CB_TRY(read_generation(crew, first));
	}
	return NULL;
}

static struct cb_error *read_once(struct cb_uf_recording *recording, struct cb_event *event,
				  bool anchors)
{
	CB_SCOPED(crew, crew);
	crew.recording = recording;
	recording->step_tree = &event->tree;
	crew.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	for (struct hand *hand = crew.hands; hand < crew.hands + CB_UF_MOST_CORES; hand++)
		*hand = (struct hand){ .worker = { recording, event, &crew.lock, &crew.spare_cores,
						   .anchors = anchors },
				       .crew = &crew };
	CB_TRY(read_tasks(&crew));

	uint64_t lost = 0;
	bool at_limit = false;
	for (struct hand *hand = crew.hands; hand < crew.hands + CB_UF_MOST_CORES; hand++) {
		CB_TRY(cb_uf_worker_flush(&hand->worker));
		lost += hand->worker.lost;
		at_limit |= hand->worker.at_limit;
	}
	recording->incomplete |= lost || at_limit;
	if (lost)
		CB_TRY(cb_profile_note(recording->profile, CB_LOSS,
				       "%s: uftrace lost %" PRIu64
				       " records, so counts are too low; "
				       "record with larger buffers (-b 4m)",
				       recording->directory, lost));
	if (at_limit)
		CB_TRY(cb_profile_note(recording->profile, CB_LOSS,
				       "%s: a stack reached %u frames, and uftrace records nothing "
				       "deeper; record with --max-stack 65535 -D 65534",
				       recording->directory, recording->info.max_stack));
	CB_TRY(cb_uf_note_thinning(recording));
	return cb_uf_note_cuts(recording);
}

struct cb_error *cb_uf_read_records(struct cb_uf_recording *recording, struct cb_event *event,
				    bool anchors)
{
	if (recording->info.big_endian || BYTE_ORDER != LITTLE_ENDIAN)
		return cb_error_new("%s: big-endian records need the plugin: uftrace script -S "
				    "\"$(callblame path uftrace)\"",
				    recording->directory);
	bool contested;
	CB_TRY(cb_uf_find_contests(recording, &contested));
	if (contested) {
		struct cb_event rehearsal = { .kind = CB_EVENT_TRACE };
		struct cb_error *err = read_once(recording, &rehearsal, false);
		cb_tree_deinit(&rehearsal.tree);
		CB_TRY(err);
		CB_TRY(cb_uf_apply_reloads(recording));
	}
	return read_once(recording, event, anchors);
}
