/* The one normaliser: a function gets the same name however its source spelt it. */
#ifndef CALLBLAME_NAME_H
#define CALLBLAME_NAME_H

#include "callblame/allocators.h"
#include "callblame/map.h"

#define CB_UNKNOWN "[unknown]"

enum cb_form {
	CB_FORM_SIMPLE,	   /* List::put */
	CB_FORM_TEMPLATES, /* List<int>::put<char> */
	CB_FORM_FULL,	   /* void List<int>::put<char>(char) [clone .isra.0] */
	CB_FORM_SIGNATURE, /* the same without what a rebuild changes: clone suffixes, @plt */
	CB_FORM_NUMBERED, /* simple, with the lambdas' numbers, which only it and the full form have
			   */
	CB_FORMS,
};

/* The symbols that one call in the source passes through. */
enum cb_stage {
	CB_STAGE_STUB,	   /* name@plt */
	CB_STAGE_THUNK,	   /* adjusts `this` */
	CB_STAGE_DELETING, /* a deleting destructor */
	CB_STAGE_COMPLETE, /* a complete-object constructor or destructor */
	CB_STAGE_BODY,
	CB_STAGE_PART, /* name.part.0 */
	CB_STAGE_COLD, /* name.cold */
};

/* Whether a call that passes through both comes to `later` after `earlier`. */
static inline bool cb_stage_precedes(enum cb_stage earlier, enum cb_stage later)
{
	static const uint8_t step[] = {
		[CB_STAGE_STUB] = 1,	 [CB_STAGE_THUNK] = 2, [CB_STAGE_DELETING] = 3,
		[CB_STAGE_COMPLETE] = 4, [CB_STAGE_BODY] = 5,  [CB_STAGE_PART] = 6,
		[CB_STAGE_COLD] = 7,
	};
	return step[earlier] < step[later];
}

/* Whether it is a piece that the compiler split off a function. */
static inline bool cb_stage_is_piece(enum cb_stage stage)
{
	return stage == CB_STAGE_PART || stage == CB_STAGE_COLD;
}

/* Which arguments, counted from 1, multiply to a size in bytes. 0 is none. */
struct cb_size_rule {
	uint8_t size, count;
};

struct cb_name {
	const char *raw; /* as the source spelt it */
	/* Interned: within one cb_names, equal forms are equal pointers. */
	const char *form[CB_FORMS];
	const char *parameters; /* "(int, char)", or NULL if the source gave none */
	/* Its entry, if it gives a block or if it only frees. A placement new or delete has none.
	 */
	const struct cb_allocator *allocator, *deallocator;
	const struct cb_allocator_family *family; /* of either, or NULL */
	/* The lambda or functor that std::thread or std::function calls from here, or NULL. */
	const struct cb_name *invokes;
	enum cb_stage stage;
	bool scoped;	/* a C++ or Rust name */
	bool unknown;	/* raw is CB_UNKNOWN */
	bool forwards;	/* a global new or delete, which may call another form of itself */
	bool placement; /* operator new(size_t, void *) */
	bool runtime;	/* the name alone shows it to be a standard library's or an allocator's */
	bool cgo;	/* the C side of a call from Go */
	bool libc;	/* libc has a function of this name, but so may a program */
	bool renamed; /* taken for an alias in libc, as cfree for free, though a program may have it
		       */
};

/* Zero is empty. */
struct cb_names {
	struct cb_map raw, texts;
	CB_ARRAY(struct cb_name *) parsed;
	struct cb_arena arena;
};

/* Accepts mangled and demangled C++ and Rust, and C with clone suffixes, symbol versions, "@plt"
 * or libc's aliases. Any other name is kept as it is. Each distinct `raw` is parsed once, and
 * *ret lasts as long as `names`. */
struct cb_error *cb_names_get(struct cb_names *names, const char *raw, size_t length,
			      const struct cb_name **ret);

/* The name of a function that is known to be a program's own, whatever it is called: it is neither
 * libc's nor an allocator. Its raw form says so, and so a saved profile keeps that. */
struct cb_error *cb_names_own(struct cb_names *names, const struct cb_name *name,
			      const struct cb_name **ret);

/* The same for one that its file shows to be an allocator's. It is still none if no entry fits. */
struct cb_error *cb_names_allocator(struct cb_names *names, const struct cb_name *name,
				    const struct cb_name **ret);

/* Whether it is a clone, whose arguments the optimiser may have dropped or split. */
bool cb_name_has_other_arguments(const struct cb_name *name);

void cb_names_deinit(struct cb_names *names);

#endif
