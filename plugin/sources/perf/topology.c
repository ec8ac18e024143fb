#include "sources/perf/topology.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "callblame/lines.h"

#define SEPARATORS " \t,;:=[]"
#define EXAMPLE "node 0 cpus 0-3,8 memory 0-4G"

/* Reads a decimal number, or for memory also 0x... and sizes such as 4G or 512MiB. */
static bool take_number(char **cursor, bool memory, uint64_t *ret)
{
	static const char units[] = "kmgt";
	if (!isdigit((unsigned char)**cursor))
		return false;
	errno = 0;
	*ret = strtoull(*cursor, cursor, memory && !strncasecmp(*cursor, "0x", 2) ? 16 : 10);
	if (errno)
		return false;
	const char *unit = **cursor ? strchr(units, tolower((unsigned char)**cursor)) : NULL;
	if (!memory || !unit)
		return true;
	*cursor += 1 + strspn(*cursor + 1, "iIbB");
	return !__builtin_mul_overflow(*ret, UINT64_C(1) << 10 * (unit - units + 1), ret);
}

static struct cb_error *add_range(struct cb_topology *topology, uint32_t node, bool memory,
				  char *word)
{
	struct cb_node_range range = { .node = node };
	char *cursor = word;
	bool valid = take_number(&cursor, memory, &range.first);
	range.last = range.first;
	if (valid && *cursor == '-') {
		cursor++;
		valid = take_number(&cursor, memory, &range.last);
	}
	if (!valid || *cursor || range.last < range.first || (memory && range.last == range.first))
		return cb_error_new("\"%s\" is not %s", word,
				    memory ? "a range of addresses such as 4G-8G"
					   : "a CPU or a range of CPUs such as 0-3");
	/* People write 0-4G and the kernel writes 0x0-0xffffffff, for the same bytes. */
	if (memory && range.last % 2 == 0)
		range.last--;
	return CB_PUSH(memory ? &topology->memory : &topology->cpus, range);
}

struct cb_error *cb_topology_add_cpus(struct cb_topology *topology, uint32_t node, char *list)
{
	for (char *word; (word = strtok_r(list, SEPARATORS, &list));)
		CB_TRY(add_range(topology, node, false, word));
	return NULL;
}

static int by_first(const void *left, const void *right)
{
	const struct cb_node_range *a = left, *b = right;
	return CB_ORDER(a->first, b->first);
}

/* Sorts and joins the ranges. Returns one that overlaps another node's, or NULL. */
static const struct cb_node_range *settle(struct cb_node_ranges *ranges, uint32_t *other)
{
	CB_SORT(ranges, by_first);
	size_t kept = 0;
	CB_EACH (range, ranges) {
		struct cb_node_range *before = kept ? &ranges->items[kept - 1] : NULL;
		if (!before || range->first > before->last) {
			ranges->items[kept++] = *range;
		} else if (range->node != before->node) {
			*other = before->node;
			return range;
		} else if (range->last > before->last) {
			before->last = range->last;
		}
	}
	ranges->count = kept;
	return NULL;
}

struct cb_error *cb_topology_finish(struct cb_topology *topology)
{
	uint32_t other;
	const struct cb_node_range *clash = settle(&topology->cpus, &other);
	if (clash)
		return cb_error_new("CPU %" PRIu64 " is in both node %u and node %u", clash->first,
				    other, clash->node);
	clash = settle(&topology->memory, &other);
	if (clash)
		return cb_error_new("address %#" PRIx64 " is in both node %u and node %u",
				    clash->first, other, clash->node);
	return NULL;
}

/* Returns what follows "node N" or "NUMA nodeN" at the start of a line, or NULL. */
static char *after_node(char *line, uint32_t *node)
{
	if (cb_starts_with(line, "numa "))
		line += strlen("numa ");
	if (!cb_starts_with(line, "node"))
		return NULL;
	line += strlen("node");
	line += strspn(line, " \t");
	uint64_t number;
	if (!take_number(&line, false, &number) || number > UINT32_MAX)
		return NULL;
	*node = (uint32_t)number;
	return line;
}

/* The lines of `numactl --hardware` and `lscpu | grep NUMA` that place nothing. */
static bool is_aside(const char *line)
{
	if (cb_starts_with(line, "available:") || cb_starts_with(line, "node distances") ||
	    cb_starts_with(line, "numa node(s)") || !strcmp(line, "numa:"))
		return true;
	if (cb_starts_with(line, "node"))
		return strstr(line, " size:") || strstr(line, " free:");
	return !line[strspn(line, "0123456789: \t")];
}

struct topology_reader {
	struct cb_topology topology;
	bool begun, in_distances;
};

static struct cb_error *read_node(struct cb_topology *topology, uint32_t node, char *rest)
{
	static const char *const cpu_words[] = { "cpus", "cpu", "cpu(s)", NULL };
	static const char *const memory_words[] = { "memory", "mem", NULL };
	bool named = false, memory = false;
	for (char *word; (word = strtok_r(rest, SEPARATORS, &rest));) {
		if (cb_is_one_of(word, cpu_words) || cb_is_one_of(word, memory_words)) {
			named = true;
			memory = cb_is_one_of(word, memory_words);
		} else if (named) {
			CB_TRY(add_range(topology, node, memory, word));
		} else {
			return cb_error_new("expected \"cpus\" or \"memory\", not \"%s\"", word);
		}
	}
	return NULL;
}

static struct cb_error *read_line(void *context, char *line)
{
	struct topology_reader *reading = context;
	line[strcspn(line, "#")] = '\0';
	line = cb_trim(line);
	if (!*line)
		return NULL;
	for (char *letter = line; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);

	bool first = !reading->begun, heads_distances = reading->in_distances;
	reading->begun = true;
	reading->in_distances = cb_starts_with(line, "node distances");
	if (heads_distances || is_aside(line))
		return NULL;
	uint32_t node;
	char *rest = after_node(line, &node);
	if (rest)
		return read_node(&reading->topology, node, rest);
	bool title = first && !strstr(line, "cpu") && !strstr(line, "mem");
	return title ? NULL : cb_error_new("expected a line such as \"" EXAMPLE "\"");
}

static void replace(struct cb_node_ranges *ranges, struct cb_node_ranges *with)
{
	if (!with->count)
		return;
	free(ranges->items);
	*ranges = *with;
	*with = (struct cb_node_ranges){ 0 };
}

struct cb_error *cb_topology_read(struct cb_topology *topology, const char *path)
{
	struct topology_reader reading = { 0 };
	struct cb_topology *given = &reading.topology;
	struct cb_error *err = cb_read_lines(path, read_line, &reading);
	if (!err && !given->cpus.count && !given->memory.count)
		err = cb_error_new("%s has no line such as \"" EXAMPLE "\"", path);
	if (!err)
		err = cb_error_wrap(cb_topology_finish(given), "%s", path);
	if (!err) {
		replace(&topology->cpus, &given->cpus);
		replace(&topology->memory, &given->memory);
	}
	cb_topology_deinit(given);
	return err;
}

static int against_range(const void *key, const void *item)
{
	const uint64_t *value = key;
	const struct cb_node_range *range = item;
	return *value < range->first ? -1 : *value > range->last;
}

bool cb_node_of(const struct cb_node_ranges *ranges, uint64_t value, uint32_t *ret)
{
	if (!ranges->count)
		return false;
	const struct cb_node_range *range =
		bsearch(&value, ranges->items, ranges->count, sizeof(*range), against_range);
	if (range)
		*ret = range->node;
	return range;
}

void cb_topology_deinit(struct cb_topology *topology)
{
	free(topology->cpus.items);
	free(topology->memory.items);
	*topology = (struct cb_topology){ 0 };
}
