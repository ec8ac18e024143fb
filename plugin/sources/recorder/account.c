#include "sources/recorder/account.h"

#include <sys/stat.h>

#include "callblame/sample_weight.h"
#include "sources/recorder/heap_spans.h"
#include "sources/recorder/proc.h"
#include "sources/recorder/resident.h"

/* The kernel's counters, which statm gives, lag behind smaps by some pages for each processor. */
#define COUNTER_LAG (UINT64_C(4) << 20)

/* The bytes of one tally. */
struct holding {
	uint64_t whole; /* resident by pagemap: its mappings and its large blocks */
	uint64_t files; /* of those */
};

struct survey {
	struct cb_account *account;
	struct cb_trees *trees;
	uint64_t sampling_period;
	int pagemap;
	struct cb_vmas vmas;
	struct cb_heap_spans spans;
	struct cb_mapping_list ranges;
	size_t next_span, next_range;
	/* By tally. */
	struct holding *mapped;
	int64_t *small;	     /* the live bytes that are in no large block */
	int64_t *large;	     /* the resident bytes of those blocks */
	uint64_t *untouched; /* the other bytes of those that are less than half resident */
};

static void survey_deinit(struct survey *survey)
{
	cb_vmas_deinit(&survey->vmas);
	cb_heap_spans_deinit(&survey->spans);
	free(survey->ranges.items);
	free(survey->mapped);
	free(survey->small);
	free(survey->large);
	free(survey->untouched);
}

/* Pieces must be asked about in the order of their addresses. */
static bool holds_blocks(struct survey *survey, uint64_t start, uint64_t end)
{
	const struct cb_heap_spans *spans = &survey->spans;
	bool holds = false;
	for (size_t *next = &survey->next_span;
	     *next < spans->count && spans->items[*next].start < end; ++*next)
		holds |= spans->items[*next].start >= start && spans->items[*next].end <= end;
	return holds;
}

static enum cb_memory_part part_of(const struct cb_vma *vma, const struct cb_live_mapping *range)
{
	static const enum cb_memory_part by_owner[] = {
		[CB_MAPPED_BY_PROGRAM] = CB_IN_MAPPINGS,
		[CB_MAPPED_BY_ALLOCATOR] = CB_IN_ALLOCATOR,
		[CB_MAPPED_STACK] = CB_IN_STACKS,
		[CB_MAPPED_LIBC_FILE] = CB_IN_FILES,
	};
	static const enum cb_memory_part by_kind[] = {
		[CB_VMA_ANONYMOUS] = CB_IN_OTHER, [CB_VMA_BSS] = CB_IN_FILES,
		[CB_VMA_HEAP] = CB_IN_ALLOCATOR,  [CB_VMA_STACK] = CB_IN_STACKS,
		[CB_VMA_RECORDER] = CB_IN_OTHER,
	};
	if (vma->kind == CB_VMA_FILE)
		return CB_IN_FILES;
	return range ? by_owner[range->owner] : by_kind[vma->kind];
}

/* Memory that holds blocks is the allocator's, whoever mapped it and whenever. */
static void add_piece(struct survey *survey, const struct cb_vma *vma,
		      const struct cb_live_mapping *range, bool is_heap, uint64_t bytes)
{
	enum cb_memory_part part = is_heap ? CB_IN_ALLOCATOR : part_of(vma, range);
	if (!range && vma->kind == CB_VMA_RECORDER) {
		survey->account->recorder += bytes;
		return;
	}
	survey->account->parts[part] += bytes;
	if (!range || range->tally == CB_NO_RECORD || is_heap)
		return;
	survey->mapped[range->tally].whole += bytes;
	survey->mapped[range->tally].files += part == CB_IN_FILES ? bytes : 0;
}

/* Each piece is a part of one recorded range, or lies between them. The last takes what is left, so
 * the pieces add up to the kernel's figure. */
static void split_vma(struct survey *survey, const struct cb_vma *vma)
{
	const struct cb_mapping_list *ranges = &survey->ranges;
	size_t *next = &survey->next_range;
	uint64_t left = vma->resident;
	for (uint64_t start = vma->start, end; left && start < vma->end; start = end) {
		while (*next < ranges->count && ranges->items[*next].end <= start)
			++*next;
		const struct cb_live_mapping *range =
			*next < ranges->count ? &ranges->items[*next] : NULL;
		bool inside = range && range->start <= start;
		end = MIN(vma->end, inside ? range->end : range ? range->start : UINT64_MAX);
		uint64_t bytes = end == vma->end
					 ? left
					 : cb_vma_resident(vma, survey->pagemap, start, end, left);
		add_piece(survey, vma, inside ? range : NULL, holds_blocks(survey, start, end),
			  bytes);
		left -= bytes;
	}
}

static void measure_large_blocks(struct survey *survey)
{
	const struct cb_vma *vma = survey->vmas.items, *last = vma + survey->vmas.count - 1;
	uint64_t left = vma->resident;
	CB_EACH (block, &survey->spans) {
		uint32_t tally = cb_trees_tally(survey->trees, block->tally);
		uint64_t size = block->end - block->start, period = survey->sampling_period;
		uint64_t counted = period ? cb_sample_bytes(size, period) : size;
		/* It may have been freed since. */
		if (tally == CB_NO_RECORD || (uint64_t)survey->small[tally] < counted)
			continue;
		survey->small[tally] -= (int64_t)counted;
		int64_t before = survey->large[tally];
		for (;; left = (++vma)->resident) {
			uint64_t start = MAX(block->start, vma->start),
				 end = MIN(block->end, vma->end);
			uint64_t bytes = start < end ? cb_vma_resident(vma, survey->pagemap, start,
								       end, left)
						     : 0;
			survey->large[tally] +=
				(int64_t)((unsigned __int128)bytes * counted / size);
			left -= bytes;
			if (block->end <= vma->end || vma == last)
				break;
		}
		uint64_t absent = counted - (uint64_t)(survey->large[tally] - before);
		survey->untouched[tally] += absent > counted / 2 ? absent : 0;
	}
}

/* Moves bytes from the allocator to its blocks. They are scaled down if it has fewer, as when many
 * small blocks were never touched. */
static void claim_from_allocator(struct survey *survey, int64_t *bytes)
{
	uint64_t *parts = survey->account->parts, all = 0, sum = 0, given = 0;
	for (size_t i = 0; i < survey->trees->tallies.count; i++)
		all += (uint64_t)bytes[i];
	uint64_t claimed = MIN(all, parts[CB_IN_ALLOCATOR]);
	for (size_t i = 0; claimed < all && i < survey->trees->tallies.count; i++) {
		sum += (uint64_t)bytes[i];
		bytes[i] = (int64_t)((unsigned __int128)sum * claimed / all - given);
		given += (uint64_t)bytes[i];
	}
	parts[CB_IN_ALLOCATOR] -= claimed;
	parts[CB_IN_ALLOCATIONS] += claimed;
}

static struct cb_error *add_share(struct cb_blamed_account *taken, struct cb_tally_share share)
{
	return share.bytes ? CB_PUSH(&taken->shares, share) : NULL;
}

static struct cb_error *share_out(struct survey *survey, enum cb_moment moment,
				  struct cb_blamed_account *taken)
{
	size_t count = survey->trees->tallies.count;
	if (!(survey->mapped = calloc(count + 1, sizeof(*survey->mapped))) ||
	    !(survey->small = calloc(count + 1, sizeof(*survey->small))) ||
	    !(survey->untouched = calloc(count + 1, sizeof(*survey->untouched))) ||
	    !(survey->large = calloc(count + 1, sizeof(*survey->large))))
		return &cb_no_memory;
	cb_trees_live(survey->trees, moment, survey->small);
	measure_large_blocks(survey);
	CB_EACH (vma, &survey->vmas)
		split_vma(survey, vma);
	claim_from_allocator(survey, survey->large);
	claim_from_allocator(survey, survey->small);
	for (uint32_t i = 0; i < count; i++) {
		uint64_t blocks = (uint64_t)(survey->small[i] + survey->large[i]);
		CB_TRY(add_share(taken,
				 (struct cb_tally_share){ i, CB_RESIDENT,
							  survey->mapped[i].whole + blocks }));
		CB_TRY(add_share(taken, (struct cb_tally_share){ i, CB_MAP_FILES,
								 survey->mapped[i].files }));
		CB_TRY(add_share(taken,
				 (struct cb_tally_share){ i, CB_UNTOUCHED, survey->untouched[i] }));
	}
	return NULL;
}

/* The ranges are read after smaps, so that they cover what a growing process had then. */
struct cb_error *cb_account_take(struct cb_blamed_account *taken,
				 const struct cb_recorder_session *session,
				 struct cb_recorded_process *process, enum cb_moment moment)
{
	pid_t pid = (pid_t)process->head.pid;
	struct stat library = { 0 };
	stat(session->library, &library);
	CB_AUTO_FD int pagemap = cb_proc_open(pid, "pagemap");
	CB_SCOPED(survey, survey);
	survey = (struct survey){ &taken->account, &process->trees,
				  session->files.profile->sampling_period, .pagemap = pagemap };
	struct cb_recorder_marks marks = { library.st_ino,
					   process->trees.chunks.items[0].mapped.offset };
	CB_TRY(cb_vmas_read(&survey.vmas, pid, marks));
	if (!survey.vmas.count)
		return NULL;
	CB_TRY(cb_live_mappings_update(&process->mappings, &process->trees, &session->files, true));
	CB_TRY(cb_live_mappings_list(&process->mappings, &survey.ranges));
	CB_TRY(cb_heap_spans_read(&survey.spans, pid, process->head.block_table));
	CB_TRY(share_out(&survey, moment, taken));
	uint64_t now = cb_proc_resident(pid).all;
	if (!now || now + now / 32 + COUNTER_LAG < survey.vmas.resident)
		cb_blamed_account_deinit(taken);
	return NULL;
}

void cb_blamed_account_deinit(struct cb_blamed_account *taken)
{
	free(taken->shares.items);
	*taken = (struct cb_blamed_account){ 0 };
}
