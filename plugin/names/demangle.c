/* Only cp-demangle.o and rust-demangle.o are linked in, and both carry the linking exception.
 * cplus_demangle() would bring in objects that do not. */
#include "names/demangle.h"

#include <setjmp.h>
#include <stdatomic.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <libiberty/safe-ctype.h>

#include "callblame/deadline.h"

/* The classes of character that rust-demangle.o asks about. Without this table the linker would
 * take safe-ctype.o, which has no linking exception. */
__attribute__((weak)) const unsigned short _sch_istable[256] = {
	['0' ... '9'] = _sch_isdigit,
	['A' ... 'Z'] = _sch_isupper,
	['a' ... 'z'] = _sch_islower,
};

/* The demanglers use stack in proportion to a name, and a short name can expand without end. */
#define LONGEST_SYMBOL 8192
#define LONGEST_RESULT (256u << 10)
#define MOST_CUTS 32

struct demangling {
	int (*demangler)(const char *, int, demangle_callbackref, void *);
	const char *symbol;
	int options;
	bool done;
	jmp_buf too_long;
	size_t length;
	char result[LONGEST_RESULT];
};

/* The callback forms allocate nothing, so they can be left at any point. */
static void collect(const char *piece, size_t length, void *context)
{
	struct demangling *job = context;
	if (job->length + length > LONGEST_RESULT)
		longjmp(job->too_long, 1);
	if (length) /* an empty piece may be NULL */
		memcpy(job->result + job->length, piece, length);
	job->length += length;
}

static void run(void *context)
{
	struct demangling *job = context;
	if (!setjmp(job->too_long))
		job->done = job->demangler(job->symbol, job->options, collect, job) && job->length;
}

/* A C++ pack expansion or a Rust binder can keep libiberty busy for years while it prints nothing.
 */
static bool may_stall(const char *symbol)
{
	if (symbol[1] == 'R')
		return strstr(symbol, "FG") || strstr(symbol, "DG");
	static const char *const expansions[] = { "Dp", "sp", "sZ", "sP" };
	for (size_t i = 0; i < CB_COUNT(expansions); i++)
		if (strstr(symbol, expansions[i]))
			return strlen(symbol) > 80;
	return false;
}

/* Gives up after far more processor time than any real name takes, and sooner the next time. */
static void run_watched(struct demangling *job)
{
	static atomic_long patience_ns = 200000000;
	if (!cb_with_deadline(patience_ns, run, job))
		patience_ns = 4000000;
}

static bool attempt(int (*demangler)(const char *, int, demangle_callbackref, void *),
		    struct cb_buf *out, const char *symbol, int options)
{
	struct demangling job; /* not zeroed: the result is large */
	job.demangler = demangler;
	job.symbol = symbol;
	job.options = options;
	job.done = false;
	job.length = 0;
	if (!may_stall(symbol) || (demangler == rust_demangle_callback) != (symbol[1] == 'R'))
		run(&job);
	else
		run_watched(&job);
	if (job.done)
		cb_buf_add(out, job.result, job.length);
	return job.done;
}

enum cb_language cb_demangle(struct cb_buf *out, const char *symbol, bool parameters)
{
	if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') ||
	    strlen(symbol) > LONGEST_SYMBOL)
		return CB_LANGUAGE_UNKNOWN;
	/* A legacy Rust name ends in a hash, as 17h0123456789abcdefE. */
	if ((symbol[1] == 'R' || strstr(symbol, "17h")) &&
	    attempt(rust_demangle_callback, out, symbol, 0))
		return CB_LANGUAGE_RUST;
	/* libiberty's own limit refuses names past 1024 bytes, which templates do reach. */
	int options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT | (parameters ? DMGL_PARAMS : 0);
	if (attempt(cplus_demangle_v3_callback, out, symbol, options))
		return CB_LANGUAGE_CXX;
	return CB_LANGUAGE_UNKNOWN;
}

/* Tries the name up to each list of template arguments, the last first. Those lists hold what is
 * newer than libiberty, such as the constraints that clang 18 began to spell. */
static bool cut_to_leading_name(struct cb_buf *out, char *symbol)
{
	char *cuts[MOST_CUTS];
	size_t count = 0;
	for (char *at = symbol; count < MOST_CUTS && (at = strchr(at + 1, 'I')) && at[1];)
		cuts[count++] = at;
	while (count--) {
		cuts[count][0] = symbol[2] == 'N' ? 'E' : '\0';
		cuts[count][1] = '\0';
		if (cb_demangle(out, symbol, false))
			return true;
	}
	return false;
}

static void drop_letter(char *at)
{
	memmove(at, at + 1, strlen(at));
}

/* libiberty knows neither the H of a member with an explicit `this`, nor the F that stands before a
 * constrained friend. An F is that one if what precedes it is a whole scope. */
static bool drop_new_marks(struct cb_buf *out, char *symbol)
{
	char *name = symbol + 2 + strspn(symbol + 2, "Z");
	if (*name != 'N')
		return false;
	if (name[1] == 'H') {
		drop_letter(name + 1);
		return true;
	}
	char scope[LONGEST_SYMBOL], *at = name;
	for (int left = MOST_CUTS; left && (at = strchr(at + 1, 'F')); left--) {
		snprintf(scope, sizeof(scope), "_Z%.*sE", (int)(at - name), name);
		if (cb_demangle(out, scope, true)) {
			cb_buf_truncate(out, 0);
			drop_letter(at);
			return true;
		}
	}
	return false;
}

enum cb_language cb_demangle_leading(struct cb_buf *out, char *symbol)
{
	if (!cb_starts_with(symbol, "_Z"))
		return CB_LANGUAGE_UNKNOWN;
	if ((drop_new_marks(out, symbol) && cb_demangle(out, symbol, true)) ||
	    cb_demangle(out, symbol, false))
		return CB_LANGUAGE_CXX;
	/* After _ZZ comes the function that this one is declared in. */
	size_t nesting = strspn(symbol + 2, "Z");
	bool lambda = strstr(symbol, "_clE") || strstr(symbol, "_clI") || strstr(symbol, "$_");
	char host[LONGEST_SYMBOL];
	snprintf(host, sizeof(host), "_Z%s", symbol + 2 + nesting);
	if (!cut_to_leading_name(out, host))
		return CB_LANGUAGE_UNKNOWN;
	if (nesting)
		cb_buf_puts(out, lambda ? "::{lambda}::operator()" : "::{local}");
	else
		memcpy(symbol, host, strlen(host) + 1);
	return CB_LANGUAGE_CXX;
}

enum cb_stage cb_demangle_stage(const char *symbol)
{
	/* Each question parses the whole name again. */
	if (!strstr(symbol, "C1") && !strstr(symbol, "D0") && !strstr(symbol, "D1"))
		return CB_STAGE_BODY;
	enum gnu_v3_dtor_kinds destructor = is_gnu_v3_mangled_dtor(symbol);
	if (destructor == gnu_v3_deleting_dtor)
		return CB_STAGE_DELETING;
	if (destructor == gnu_v3_complete_object_dtor ||
	    is_gnu_v3_mangled_ctor(symbol) == gnu_v3_complete_object_ctor)
		return CB_STAGE_COMPLETE;
	return CB_STAGE_BODY;
}
