#include "cli/run/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

#include "callblame/advice.h"
#include "cli/path.h"
#include "cli/run/keep.h"
#include "cli/run/saves.h"
#include "sources/recorder/launch.h"

#if defined(__x86_64__) || defined(__aarch64__)
#define HAS_RECORDER true
#else
#define HAS_RECORDER false
#endif

#define TIME_ADVICE                                                                                \
	"`callblame run` counts calls and does not time them: build with -pg, and record with "    \
	"`LD_BIND_NOW=1 "

/* A thread serves the processes, while the main one waits for signals. */
struct server {
	struct cb_recorded recorded;
	struct cb_snapshots snapshots;
	struct cb_saves saves;
	pthread_t thread;
	bool running;
	atomic_bool stopping;
	struct cb_error *err;
};

/* Appends the same run with other words before the program. */
static struct cb_error *quote_command(const struct cb_run *run, const char *const *start,
				      struct cb_buf *line)
{
	const char *watch = cb_settings_given(run->settings, "watch");
	cb_quote_all(line, start);
	if (watch && !strcmp(start[1], "run")) {
		cb_buf_puts(line, " --watch ");
		cb_quote(line, watch);
	}
	cb_buf_puts(line, " -- ");
	cb_quote_all(line, (const char *const *)run->program.words);
	return cb_buf_check(line);
}

static struct cb_error *advise_on_time(const struct cb_run *run)
{
	if (run->settings->value != CB_TIME)
		return cb_advice_set(run->profile, cb_values[CB_TIME].name,
				     TIME_ADVICE "uftrace record -- PROGRAM`");
	CB_SCOPED(cb_buf, line);
	CB_TRY(quote_command(run, (const char *[]){ "uftrace", "record", NULL }, &line));
	return cb_error_new(TIME_ADVICE "%s`, then run `callblame uftrace.data`", line.data);
}

/* The usual advice for a value of blocks is to use `run`. */
static struct cb_error *advise_on_blocks(const struct cb_run *run)
{
	bool allocations;
	CB_TRY(cb_watches_match_allocator(&run->watches, &allocations));
	for (enum cb_value value = 0; value < CB_USER_VALUES && !allocations; value++)
		if (cb_value_is_of_blocks(value))
			CB_TRY(cb_advice_set(
				run->profile, cb_values[value].name,
				"watch `allocations`, or make a pool of your own functions, "
				"as in --watch 'pool=get@arg1,pool=put@free1'"));
	return NULL;
}

static struct cb_error *check_program(const struct cb_run *run)
{
	CB_SCOPED(cb_buf, line);
	if (!HAS_RECORDER) {
		CB_TRY(quote_command(run, (const char *[]){ "uftrace", "record", "-l", NULL },
				     &line));
		return cb_error_new("`run` needs x86-64 or arm64; on this machine, build with -pg, "
				    "use `%s`, and then run `callblame uftrace.data`",
				    line.data);
	}
	enum cb_skip_reason skip_reason = cb_launch_skip_reason(AT_FDCWD, run->program.path);
	if (skip_reason != CB_STATIC && skip_reason != CB_SET_ID && skip_reason != CB_FOREIGN)
		return advise_on_time(run);
	const char *start[] = { "callblame", "run", "--perf", NULL };
	CB_TRY(quote_command(run, start, &line));
	return cb_error_new("the recorder cannot be loaded into %s: %s; use `%s%s`",
			    run->program.path, cb_skip_reason_text(skip_reason),
			    geteuid() ? "sudo " : "", line.data);
}

struct cb_error *cb_show_recorder(const struct cb_run *run, struct cb_buf *script)
{
	CB_TRY(check_program(run));
	CB_AUTO_FREE char *library = NULL;
	CB_AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	CB_TRY(self ? cb_find_part(CB_PART_RECORDER, &library) : &cb_no_memory);
	cb_buf_puts(script, "# The program runs with " CB_PRELOAD_VARIABLE);
	cb_quote(script, library);
	cb_buf_puts(script, ", which counts into memory of this command:\n");
	const char *keep = run->command->keep;
	const char *start[] = {
		self, "run", "--report=pprof", "-o", keep ? keep : "callblame.pb.gz", NULL
	};
	CB_TRY(quote_command(run, start, script));
	cb_buf_puts(script, "\n");
	return NULL;
}

static void *serve(void *context)
{
	struct server *server = context;
	struct cb_recorder_session *session = &server->recorded.session;
	cb_snapshots_listen(&server->snapshots);
	for (;;) {
		uint32_t last_seen = session->file.header->doorbell;
		unsigned pause = 0;
		bool last = server->stopping;
		if ((server->err = cb_recorded_step(&server->recorded, &pause))) {
			cb_shared_file_hang_up(&session->file);
			break;
		}
		cb_snapshots_answer(&server->snapshots, last);
		if (last)
			break;
		cb_saves_step(&server->saves, &server->snapshots);
		cb_recorder_session_wait(session, last_seen, pause);
	}
	cb_snapshots_deinit(&server->snapshots);
	cb_saves_finish(&server->saves);
	return NULL;
}

static struct cb_error *stop_server(struct server *server)
{
	if (!server->running)
		return NULL;
	server->stopping = true;
	cb_recorder_session_wake(&server->recorded.session);
	pthread_join(server->thread, NULL);
	server->running = false;
	cb_shared_file_hang_up(&server->recorded.session.file);
	return server->err;
}

static void server_deinit(struct server *server)
{
	cb_error_free(stop_server(server));
	cb_recorded_deinit(&server->recorded);
}

struct cb_error *cb_record(struct cb_run *run)
{
	CB_TRY(check_program(run));
	CB_AUTO_FREE char *library = NULL;
	CB_AUTO_FREE char **environment = NULL;
	CB_SCOPED(server, server);
	CB_SCOPED(cb_child, program);
	CB_AUTO_FD int gate = -1;
	struct cb_recorder_session *session = &server.recorded.session;
	CB_TRY(cb_find_part(CB_PART_RECORDER, &library));
	server.recorded.every_task = run->settings->by != CB_BY_NONE;
	server.recorded.few_tasks = run->command->every;
	if (cb_settings_filter(run->settings) && !run->settings->share_of_peak &&
	    !run->command->sample)
		server.recorded.focus.settings = run->settings;
	CB_TRY(cb_recorded_init(&server.recorded, run->profile, &run->watches, library));
	CB_TRY(advise_on_blocks(run));
	CB_TRY(cb_recorder_session_launch(session, run->program.path, &environment));
	CB_TRY(cb_program_fork(&run->program, environment, &program, &gate));
	if (run->command->keep)
		CB_TRY(cb_check_unused(run->command->keep, program.pid));
	server.snapshots = (struct cb_snapshots){ &server.recorded, run->named_watches,
						  .program = program.pid };
	server.saves.keep = run->command->keep;
	server.saves.interval = (uint64_t)(run->save_seconds * 1e9);
	if ((session->files.chooser.saves = server.saves.interval))
		session->file.header->saving_group = (uint32_t)getpgrp();
	int code = pthread_create(&server.thread, NULL, serve, &server);
	if (code)
		return cb_error_os(code, "cannot start a thread");
	server.running = true;
	CB_TRY(cb_program_release(&run->program, gate));
	CB_TRY(cb_wait_for_program(&program, &session->file.header->reaping, &run->ending));
	CB_TRY(stop_server(&server));
	CB_TRY(cb_recorded_finish(&server.recorded));
	CB_TRY(cb_recorder_session_note(session, true));
	return cb_recorded_files_note_unplaced(&session->files, run->named_watches);
}
