#include "cli/run/saves.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include "callblame/output.h"
#include "cli/run/keep.h"
#include "sources/recorder/proc.h"
#include "sources/recorder/system.h"

#define LOOK_INTERVAL (50 * CB_MILLISECOND)
/* Looking reads a file for each process, so it gets a small share of time. */
#define REST_FACTOR 200
/* Less growth than this is not worth a file, even if it is a quarter. */
#define LEAST_GROWTH (UINT64_C(16) << 20)
#define NEARLY_FULL 0.8
#define LEAST_FULLNESS_STEP 0.005

struct save {
	const struct cb_saves *saves;
	pid_t program;
	int outcome;
};

/* A full disk stays full for a while, so only the first of a row of failures is told. */
static void warn(const struct cb_saves *saves, struct cb_error *err)
{
	if (err && !saves->failing)
		cb_say("warning: %s; the run goes on, and will try to save again", err->message);
	cb_error_free(err);
}

static void write_file(void *context, struct cb_profile *profile, struct cb_error *err)
{
	const struct save *save = context;
	CB_SCOPED(cb_buf, path);
	if (!err)
		err = cb_expand_path(save->saves->keep, save->program, &path);
	if (!err)
		err = cb_output(path.data, cb_write_whole_profile, profile);
	bool failed = err;
	warn(save->saves, err);
	(void)!write(save->outcome, &failed, 1);
}

static struct cb_error *start_save(struct cb_saves *saves, struct cb_snapshots *snapshots)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return cb_error_os(errno, "cannot save the profile");
	saves->busy = true;
	saves->outcome = ends[0];
	CB_AUTO_FD int outcome = ends[1];
	return cb_snapshots_fork(snapshots, &(struct cb_snapshot_scope){ 0 }, write_file,
				 &(struct save){ saves, snapshots->program, outcome });
}

static void collect(struct cb_saves *saves, int timeout)
{
	bool failed = true;
	if (!saves->busy || poll(&(struct pollfd){ saves->outcome, POLLIN, 0 }, 1, timeout) <= 0)
		return;
	if (read(saves->outcome, &failed, 1) != 1)
		warn(saves, cb_error_new("the process that saves the profile was killed"));
	close(saves->outcome);
	saves->busy = false;
	saves->failing = failed;
}

/* Files and shared memory are left out, since each process would count them again. */
static uint64_t resident_bytes(const struct cb_recorder_session *session)
{
	uint64_t bytes = 0;
	CB_EACH (process, &session->processes)
		if ((*process)->pid && !(*process)->ended)
			bytes += cb_proc_resident((*process)->pid).anonymous;
	return bytes;
}

/* Near the limit, it saves whenever half of the room that was left has gone. */
static bool is_urgent(const struct cb_saves *saves, uint64_t resident, double fullness)
{
	if (resident >= saves->resident + MAX(saves->resident / 4, LEAST_GROWTH))
		return true;
	double step = MAX((1 - saves->fullness) / 2, LEAST_FULLNESS_STEP);
	return fullness >= NEARLY_FULL &&
	       (saves->fullness < NEARLY_FULL || fullness >= saves->fullness + step);
}

void cb_saves_step(struct cb_saves *saves, struct cb_snapshots *snapshots)
{
	_Atomic uint32_t *wanted = &snapshots->recorded->session.file.header->save_wanted;
	collect(saves, 0);
	if (saves->awaited && !saves->busy) {
		*wanted = saves->awaited = false;
		CB_SYSCALL(futex, wanted, FUTEX_WAKE, INT_MAX);
	}
	uint64_t now = cb_clock_now() - snapshots->recorded->began;
	bool awaited = *wanted, due = awaited || now >= saves->period_start + saves->interval;
	if (!saves->interval || saves->busy || (!due && now < saves->next_look))
		return;
	uint64_t resident = resident_bytes(&snapshots->recorded->session);
	double fullness = cb_cgroup_fullness();
	uint64_t spent = cb_clock_now() - snapshots->recorded->began - now;
	saves->next_look = now + MIN(MAX(LOOK_INTERVAL, REST_FACTOR * spent), 10 * LOOK_INTERVAL);
	if (!due && !is_urgent(saves, resident, fullness))
		return;
	saves->period_start = now - now % saves->interval;
	saves->awaited = awaited;
	saves->resident = resident;
	saves->fullness = fullness;
	struct cb_error *err = start_save(saves, snapshots);
	bool failed = err;
	warn(saves, err);
	saves->failing |= failed;
}

void cb_saves_finish(struct cb_saves *saves)
{
	while (saves->busy)
		collect(saves, -1);
}
