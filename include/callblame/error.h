/* Errors as values. The core runs inside someone else's process, so it never prints or exits. */
#ifndef CALLBLAME_ERROR_H
#define CALLBLAME_ERROR_H

#define CB_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define CB_MAKES_ERROR __attribute__((returns_nonnull, warn_unused_result))

/* A function that can fail returns NULL or an error that its caller owns. */
struct cb_error {
	int os_code; /* the errno behind it, or 0 */
	const char *message;
};

/* The error that needs no memory. It can be wrapped and freed like any other. */
extern struct cb_error cb_no_memory;

struct cb_error *cb_error_new(const char *format, ...) CB_PRINTF(1, 2) CB_MAKES_ERROR;

/* "TEXT: strerror(code)" */
struct cb_error *cb_error_os(int code, const char *format, ...) CB_PRINTF(2, 3) CB_MAKES_ERROR;

/* Consumes `err` and returns "TEXT: its message". NULL stays NULL. */
struct cb_error *cb_error_wrap(struct cb_error *err, const char *format, ...) CB_PRINTF(2, 3);

void cb_error_free(struct cb_error *err);

/* Returns the error of `call`, if any, from the enclosing function. */
#define CB_TRY(call)                                                                               \
	do {                                                                                       \
		struct cb_error *cb_try_ = (call);                                                 \
		if (cb_try_)                                                                       \
			return cb_try_;                                                            \
	} while (0)

#endif
