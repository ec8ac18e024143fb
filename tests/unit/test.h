/* cmocka, with tests that list themselves. A test program includes this once, and has no main. */
#ifndef CALLBLAME_TEST_H
#define CALLBLAME_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "callblame/util.h"

static struct CMUnitTest all_tests[64];
static size_t test_count;

#define TEST(name)                                                                                 \
	static void name(void **state);                                                            \
	static void __attribute__((constructor)) add_##name(void)                                  \
	{                                                                                          \
		assert_true(test_count < CB_COUNT(all_tests));                                     \
		all_tests[test_count++] = (struct CMUnitTest)cmocka_unit_test(name);               \
	}                                                                                          \
	static void name(void **state __attribute__((unused)))

static inline void ok(struct cb_error *err)
{
	if (err)
		fail_msg("%s", err->message);
}

int main(void)
{
	return _cmocka_run_group_tests("tests", all_tests, test_count, NULL, NULL);
}

#endif
