#include "cli/run/program.h"

#include <errno.h>
#include <sys/socket.h>

#include "callblame/binary.h"
#include "callblame/lines.h"

static struct cb_error *add_file(struct cb_program *program, const char *path)
{
	CB_TRY(CB_RESERVE(&program->files, program->files.count + 1));
	char *real = realpath(path, NULL);
	if (!real)
		return cb_error_os(errno, "cannot open %s", path);
	program->files.items[program->files.count++] = real;
	return NULL;
}

/* Takes a line such as "libc.so.6 => /lib/libc.so.6 (0x7f...)". */
static struct cb_error *add_library(struct cb_program *program, char *line)
{
	char *address = strrchr(line, '('), *arrow = strstr(line, " => ");
	if (!address)
		return NULL;
	*address = '\0';
	const char *path = cb_trim(arrow ? arrow + strlen(" => ") : line);
	/* The vDSO has no file. */
	return arrow || strchr(path, '/') ? add_file(program, path) : NULL;
}

/* Only the loader knows which files it will choose. Asked for a list, it runs none of their code.
 */
static struct cb_error *add_libraries(struct cb_program *program)
{
	CB_SCOPED(cb_binary, binary);
	CB_TRY(cb_binary_open(&binary, program->files.items[0]));
	if (!binary.interpreter)
		return NULL;
	const char *argv[] = { binary.interpreter, "--list", program->files.items[0], NULL };
	CB_SCOPED(cb_child, loader);
	CB_SCOPED(cb_lines, lines);
	int output;
	CB_TRY(cb_child_pipe(&loader, argv, &output));
	CB_TRY(cb_lines_init(&lines, output, argv[0]));
	for (;;) {
		char *line;
		CB_TRY(cb_lines_next(&lines, &line, NULL));
		if (!line)
			return cb_error_wrap(cb_child_finish(&loader), "cannot load %s",
					     program->path);
		CB_TRY(add_library(program, line));
	}
}

struct cb_error *cb_program_list_files(struct cb_program *program)
{
	CB_AUTO_CLOSE FILE *file = fopen(program->path, "re");
	if (!file)
		return cb_error_os(errno, "cannot read %s", program->path);
	char interpreter[256];
	program->script = fscanf(file, "#!%255s", interpreter) == 1;
	CB_TRY(add_file(program, program->script ? interpreter : program->path));
	return add_libraries(program);
}

/* systemd addresses its sockets and its watchdog to the process that it started, by pid. */
static void inherit_pid_variables(char **environment)
{
	static const char *const names[] = { "LISTEN_PID=", "WATCHDOG_PID=" };
	static char texts[CB_COUNT(names)][32];
	for (char **entry = environment; *entry; entry++) {
		for (size_t i = 0; i < CB_COUNT(names); i++) {
			uint64_t pid;
			if (!cb_starts_with(*entry, names[i]) ||
			    !cb_parse_u64(*entry + strlen(names[i]), &pid) ||
			    pid != (uint64_t)getppid())
				continue;
			snprintf(texts[i], sizeof(texts[i]), "%s%d", names[i], getpid());
			*entry = texts[i];
		}
	}
}

/* Calls nothing that could be watched between the word to go and exec. */
static _Noreturn void await_word(const struct cb_program *program, char *const *environment,
				 int gate)
{
	char word;
	inherit_pid_variables(environment ? (char **)environment : environ);
	if (program->out != CB_INHERIT)
		dup2(program->out, STDOUT_FILENO);
	if (program->ignores_children)
		signal(SIGCHLD, SIG_IGN);
	if (read(gate, &word, 1) == 1) {
		sigprocmask(SIG_SETMASK, &program->mask, NULL);
		/* As in a shell, a script needs no #! line. */
		execvpe(program->path, program->words, environment ? environment : environ);
		int code = errno;
		send(gate, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(127);
}

struct cb_error *cb_program_fork(struct cb_program *program, char *const *environment,
				 struct cb_child *process, int *gate)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return cb_error_os(errno, "cannot make a socket pair");
	*gate = ends[0];
	CB_AUTO_FD int inner = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return cb_error_os(errno, "cannot start %s", program->path);
	if (!pid) {
		close(*gate);
		await_word(program, environment, inner);
	}
	program->pid = pid;
	*process = (struct cb_child){ pid, program->path };
	return NULL;
}

struct cb_error *cb_program_release(const struct cb_program *program, int gate)
{
	int code;
	if (send(gate, "", 1, MSG_NOSIGNAL) < 0)
		return cb_error_os(errno, "cannot start %s", program->path);
	return read(gate, &code, sizeof(code)) > 0
		       ? cb_error_os(code, "cannot run %s", program->path)
		       : NULL;
}

void cb_program_deinit(struct cb_program *program)
{
	CB_EACH (file, &program->files)
		free(*file);
	free(program->files.items);
	free(program->path);
}
