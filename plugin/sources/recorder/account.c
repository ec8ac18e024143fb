#include "sources/recorder/account.h"

#include <sys/stat.h>

#include "callblame/sample_weight.h"
#include "sources/recorder/heap_spans.h"
#include "sources/recorder/proc.h"
#include "sources/recorder/resident.h"

/* The kernel's counters, which statm gives, lag behind smaps by some pages for each processor. */
#define COUNTER_LAG (UINT64_C(4) << 20)

/* Of a small heap's peak, this much may never be touched, as C++'s reserve for exceptions. */
#define UNTOUCHED (UINT64_C(128) << 10)

struct survey {
	struct cb_blamed_account taken; /* in which the allocator has its blocks too */
	struct cb_trees *trees;
	uint64_t sampling_period;
	int pagemap;
	struct cb_vmas vmas;
	struct cb_heap_spans spans;
	struct cb_mapping_list ranges;
	size_t next_span, next_range;
	int64_t *live, *at_peak; /* by tally */
};

static void survey_deinit(struct survey *survey)
{
	cb_blamed_account_deinit(&survey->taken);
	cb_vmas_deinit(&survey->vmas);
	cb_heap_spans_deinit(&survey->spans);
	free(survey->ranges.items);
	free(survey->live);
	free(survey->at_peak);
}

static struct cb_error *add_share(struct cb_blamed_account *taken, uint32_t tally,
				  enum cb_value value, uint64_t bytes)
{
	return bytes ? CB_PUSH(&taken->shares, (struct cb_tally_share){ tally, value, bytes })
		     : NULL;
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
static struct cb_error *add_piece(struct cb_blamed_account *taken, const struct cb_vma *vma,
				  const struct cb_live_mapping *range, bool is_heap, uint64_t bytes)
{
	enum cb_memory_part part = is_heap ? CB_IN_ALLOCATOR : part_of(vma, range);
	if (!range && vma->kind == CB_VMA_RECORDER) {
		taken->account.recorder += bytes;
		return NULL;
	}
	taken->account.parts[part] += bytes;
	if (!range || range->tally == CB_NO_RECORD || is_heap)
		return NULL;
	CB_TRY(add_share(taken, range->tally, CB_RESIDENT, bytes));
	return add_share(taken, range->tally, CB_MAP_FILES, part == CB_IN_FILES ? bytes : 0);
}

/* Each piece is a part of one recorded range, or lies between them. The last takes what is left, so
 * the pieces add up to the kernel's figure. */
static struct cb_error *split_vma(struct survey *survey, const struct cb_vma *vma)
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
		CB_TRY(add_piece(&survey->taken, vma, inside ? range : NULL,
				 holds_blocks(survey, start, end), bytes));
		left -= bytes;
	}
	return NULL;
}

/* Takes the large blocks out of `live`, and adds their shares by pagemap. */
static struct cb_error *add_large_blocks(const struct survey *survey, int64_t *live,
					 struct cb_blamed_account *taken)
{
	const struct cb_vma *vma = survey->vmas.items, *last = vma + survey->vmas.count - 1;
	uint64_t left = vma->resident;
	CB_EACH (block, &survey->spans) {
		uint32_t tally = cb_trees_tally(survey->trees, block->tally);
		uint64_t size = block->end - block->start, period = survey->sampling_period;
		uint64_t counted = period ? cb_sample_bytes(size, period) : size, present = 0;
		/* It may have been freed since. */
		if (tally == CB_NO_RECORD || (uint64_t)live[tally] < counted)
			continue;
		live[tally] -= (int64_t)counted;
		for (;; left = (++vma)->resident) {
			uint64_t start = MAX(block->start, vma->start),
				 end = MIN(block->end, vma->end);
			uint64_t bytes = start < end ? cb_vma_resident(vma, survey->pagemap, start,
								       end, left)
						     : 0;
			present += (uint64_t)((unsigned __int128)bytes * counted / size);
			left -= bytes;
			if (block->end <= vma->end || vma == last)
				break;
		}
		uint64_t absent = counted - present;
		CB_TRY(add_share(taken, tally, CB_RESIDENT, present));
		CB_TRY(add_share(taken, tally, CB_UNTOUCHED, absent > counted / 2 ? absent : 0));
	}
	return NULL;
}

/* Moves the resident bytes of the shares from `first` on from the allocator to its blocks. They are
 * scaled down if it has fewer, as when many small blocks were never touched. */
static void claim_from_allocator(struct cb_blamed_account *taken, size_t first)
{
	struct cb_tally_share *shares = taken->shares.items;
	uint64_t *parts = taken->account.parts, all = 0, sum = 0, given = 0;
	for (size_t i = first; i < taken->shares.count; i++)
		all += shares[i].value == CB_RESIDENT ? shares[i].bytes : 0;
	uint64_t claimed = MIN(all, parts[CB_IN_ALLOCATOR]);
	for (size_t i = first; claimed < all && i < taken->shares.count; i++) {
		if (shares[i].value != CB_RESIDENT)
			continue;
		sum += shares[i].bytes;
		shares[i].bytes = (uint64_t)((unsigned __int128)sum * claimed / all - given);
		given += shares[i].bytes;
	}
	parts[CB_IN_ALLOCATOR] -= claimed;
	parts[CB_IN_ALLOCATIONS] += claimed;
}

/* Uses up `live`. */
static struct cb_error *share_out(const struct survey *survey, int64_t *live,
				  struct cb_blamed_account *taken)
{
	CB_TRY(cb_blamed_account_copy(taken, &survey->taken));
	CB_TRY(add_large_blocks(survey, live, taken));
	claim_from_allocator(taken, survey->taken.shares.count);
	size_t first_small = taken->shares.count;
	for (uint32_t i = 0; i < survey->trees->tallies.count; i++)
		CB_TRY(add_share(taken, i, CB_RESIDENT, (uint64_t)live[i]));
	claim_from_allocator(taken, first_small);
	return NULL;
}

/* Whether the heap has only shrunk since its peak, and the allocator still holds that peak. */
static bool holds_peak(struct survey *survey, uint64_t live)
{
	uint64_t held = survey->taken.account.parts[CB_IN_ALLOCATOR], grown = 0;
	uint64_t peak = cb_trees_live(survey->trees, CB_AT_PEAK, survey->at_peak);
	for (size_t i = 0; i < survey->trees->tallies.count; i++)
		grown += (uint64_t)MAX(survey->live[i] - survey->at_peak[i], 0);
	return cb_is_higher(peak, live) && !cb_is_higher(peak + grown, peak) &&
	       peak <= held + held / 4 + UNTOUCHED;
}

/* The ranges are read after smaps, so that they cover what a growing process had then. */
struct cb_error *cb_account_take(struct cb_blamed_account *taken, struct cb_blamed_account *at_peak,
				 const struct cb_recorder_session *session,
				 struct cb_recorded_process *process)
{
	pid_t pid = process->pid;
	struct stat library = { 0 };
	stat(session->library, &library);
	CB_AUTO_FD int pagemap = cb_proc_open(pid, "pagemap");
	CB_SCOPED(survey, survey);
	survey = (struct survey){ .trees = &process->trees,
				  session->files.profile->sampling_period,
				  .pagemap = pagemap };
	struct cb_recorder_marks marks = { library.st_ino,
					   process->trees.chunks.items[0].mapped.offset };
	CB_TRY(cb_vmas_read(&survey.vmas, cb_proc_open(pid, "smaps"), marks));
	if (!survey.vmas.count)
		return NULL;
	CB_TRY(cb_live_mappings_update(&process->mappings, &process->trees, &session->files, true));
	CB_TRY(cb_live_mappings_list(&process->mappings, &survey.ranges));
	CB_TRY(cb_heap_spans_read(&survey.spans, pid, process->head.block_table));
	CB_EACH (vma, &survey.vmas)
		CB_TRY(split_vma(&survey, vma));
	size_t size = (process->trees.tallies.count + 1) * sizeof(*survey.live);
	if (!(survey.live = malloc(size)) || !(survey.at_peak = malloc(size)))
		return &cb_no_memory;
	uint64_t live = cb_trees_live(&process->trees, CB_NOW, survey.live);
	uint64_t fall = (uint64_t)MAX(process->trees.shared->level.headroom, 0);
	if (at_peak && cb_is_higher(live + fall, live) && holds_peak(&survey, live))
		CB_TRY(share_out(&survey, survey.at_peak, at_peak));
	CB_TRY(share_out(&survey, survey.live, taken));
	uint64_t now = cb_proc_resident(pid).all;
	if (!now || now + now / 32 + COUNTER_LAG < survey.vmas.resident)
		cb_blamed_account_deinit(taken);
	return NULL;
}

struct cb_error *cb_blamed_account_copy(struct cb_blamed_account *to,
					const struct cb_blamed_account *from)
{
	to->account = from->account;
	to->shares.count = 0;
	CB_EACH (share, &from->shares)
		CB_TRY(CB_PUSH(&to->shares, *share));
	return NULL;
}

void cb_blamed_account_deinit(struct cb_blamed_account *taken)
{
	free(taken->shares.items);
	*taken = (struct cb_blamed_account){ 0 };
}
