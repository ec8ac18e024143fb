/* Leaks in three functions, and sets an environment variable as often as its argument says. */
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

static void *volatile sink;

static APART void fill_cache(void)
{
	sink = malloc(1000);
}

static APART void parse_name(void)
{
	sink = malloc(300);
}

static inline __attribute__((always_inline)) void make_node(void)
{
	sink = malloc(20);
}

static APART void load_config_file(void)
{
	parse_name();
	make_node();
}

static APART void sets_variables(long count)
{
	for (long i = 0; i < count; i++) {
		char value[1001];
		snprintf(value, sizeof(value), "%01000ld", i);
		setenv("REQUEST", value, 1);
	}
}

int main(int count, char **words)
{
	fill_cache();
	load_config_file();
	sets_variables(count > 1 ? strtol(words[1], NULL, 10) : 0);
	sink = NULL;
	return 0;
}
