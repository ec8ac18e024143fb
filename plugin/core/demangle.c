/* Only cp-demangle.o and rust-demangle.o are linked in, and both carry the linking exception.
 * cplus_demangle() would bring in objects that do not. */
#include "core/demangle.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <libiberty/safe-ctype.h>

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

struct sink {
	struct cb_buf *out;
	jmp_buf too_long;
};

static void collect(const char *piece, size_t length, void *context)
{
	struct sink *sink = context;
	/* The callback forms allocate nothing, so jumping out leaks nothing. */
	if (sink->out->failed || sink->out->length + length > LONGEST_RESULT)
		longjmp(sink->too_long, 1);
	if (length) /* an empty piece may be NULL */
		cb_buf_add(sink->out, piece, length);
}

static bool attempt(int (*demangler)(const char *, int, demangle_callbackref, void *),
		    struct cb_buf *out, const char *symbol, int options)
{
	struct sink sink = { .out = out };
	if (!setjmp(sink.too_long)) {
		if (demangler(symbol, options, collect, &sink) && out->length)
			return true;
	}
	cb_buf_truncate(out, 0);
	return false;
}

enum cb_language cb_demangle(struct cb_buf *out, const char *symbol, bool parameters)
{
	if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') ||
	    strlen(symbol) > LONGEST_SYMBOL)
		return CB_LANGUAGE_UNKNOWN;
	if (attempt(rust_demangle_callback, out, symbol, 0))
		return CB_LANGUAGE_RUST;
	/* libiberty's own limit refuses names past 1024 bytes, which templates do reach. */
	int options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT | (parameters ? DMGL_PARAMS : 0);
	if (attempt(cplus_demangle_v3_callback, out, symbol, options))
		return CB_LANGUAGE_CXX;
	return CB_LANGUAGE_UNKNOWN;
}

enum cb_stage cb_demangle_stage(const char *symbol)
{
	enum gnu_v3_dtor_kinds destructor = is_gnu_v3_mangled_dtor(symbol);
	if (destructor == gnu_v3_deleting_dtor)
		return CB_STAGE_DELETING;
	if (destructor == gnu_v3_complete_object_dtor ||
	    is_gnu_v3_mangled_ctor(symbol) == gnu_v3_complete_object_ctor)
		return CB_STAGE_COMPLETE;
	return CB_STAGE_BODY;
}
