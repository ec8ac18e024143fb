#include "passes/recorded_lost.h"

#include "callblame/advice.h"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): long texts take two lines */
static const char *const reasons[CB_SCAN_RESULTS] = {
	[CB_SCAN_UNTRACEABLE] = "ptrace may not stop its threads: it has a debugger, is not "
				"dumpable, or the system forbids it",
	[CB_SCAN_UNSTOPPED] = "its threads could not all be held until the scan's end",
	[CB_SCAN_NAMESPACE] = "callblame cannot tell its process id",
	[CB_SCAN_SECCOMP] = "a seccomp filter forbids it",
	[CB_SCAN_NO_PROC] = "it cannot read /proc",
	[CB_SCAN_NO_ROOM] = "there was no room",
	[CB_SCAN_TOO_WIDE] = "it has mapped over 4 TiB, as a sanitizer does",
	[CB_SCAN_UNANSWERED] = "callblame was stopped when it exited",
	[CB_SCAN_IN_FLIGHT] = "requests to io_uring or io_submit may be in flight, and the kernel "
			      "does not show their pointers",
	[CB_SCAN_QUEUED] = "a message waits for it in a queue that the kernel does not show",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static void add_proxies(struct cb_scans *scans, const struct cb_trees *trees, const int64_t *live)
{
	CB_EACH (tally, &trees->tallies) {
		if (tally->freed_from == CB_NO_RECORD || cb_key_is_in_focus(tally->key))
			continue;
		struct cb_lost_bytes *bytes = &scans->by_tally.items[tally->freed_from];
		uint64_t lost = bytes->lost + tally->shared->lost;
		uint64_t direct = bytes->direct + tally->shared->direct;
		bytes->lost = MIN(lost, (uint64_t)live[tally->freed_from]);
		bytes->direct = MIN(direct, bytes->lost);
	}
}

struct cb_error *cb_scans_read(struct cb_scans *scans, const struct cb_trees *trees,
			       const int64_t *live, struct cb_tree *tree)
{
	uint64_t sum = 0;
	CB_TRY(CB_RESERVE(&scans->by_tally, trees->tallies.count));
	for (size_t i = 0; i < trees->tallies.count; i++) {
		scans->by_tally.items[i] = (struct cb_lost_bytes){ 0 };
		sum += (uint64_t)live[i];
	}
	uint32_t result = trees->shared->scan.result;
	if (result == CB_SCAN_DONE) {
		add_proxies(scans, trees, live);
		scans->scanned += sum;
		CB_TRY(cb_tree_add(tree, CB_ROOT, CB_LOST, 0));
		return cb_tree_add(tree, CB_ROOT, CB_DIRECT, 0);
	}
	/* An exec takes the heap away with the program, which is no exit. */
	if (!sum || trees->shared->executing)
		return NULL;
	if (result != CB_SCAN_NONE && result < CB_SCAN_RESULTS && !scans->failure) {
		scans->failure = result;
		memcpy(scans->failed, trees->command, sizeof(scans->failed));
	}
	scans->unscanned += sum;
	if (!scans->unscanned_count++)
		memcpy(scans->first_unscanned, trees->command, sizeof(scans->first_unscanned));
	return NULL;
}

static void remove_values(struct cb_tree *tree)
{
	cb_tree_remove(tree, CB_LOST);
	cb_tree_remove(tree, CB_DIRECT);
}

void cb_scans_restart(struct cb_scans *scans, struct cb_tree *tree)
{
	cb_scans_deinit(scans);
	*scans = (struct cb_scans){ 0 };
	remove_values(tree);
}

struct cb_error *cb_scans_finish(const struct cb_scans *scans, struct cb_profile *profile,
				 struct cb_tree *tree)
{
	const char *name = cb_values[CB_LOST].name, *reason;
	if (!scans->unscanned_count && (tree->values[CB_LOST] || !tree->values[CB_LEAKED]))
		return NULL;
	if (!scans->failure && scans->unscanned < scans->scanned) {
		CB_TRY(cb_profile_printf(profile, &reason,
					 "lost leaves out %s%s, which did not end by exit()",
					 scans->first_unscanned,
					 scans->unscanned_count > 1 ? " and other processes" : ""));
		CB_TRY(cb_advice_set(profile, CB_ADVICE_UNSCANNED, reason));
		return cb_profile_note(profile, CB_NOTE, "%s", reason);
	}
	remove_values(tree);
	if (!scans->failure)
		return cb_advice_set(profile, name,
				     "without --sample, a process is scanned when it calls exit(), "
				     "or by `callblame snapshot --value lost PID`");
	CB_TRY(cb_profile_printf(profile, &reason, "%s was not scanned, since %s", scans->failed,
				 reasons[scans->failure]));
	CB_TRY(cb_advice_set(profile, name, reason));
	return cb_profile_note(profile, CB_NOTE, "lost is left blank: %s", reason);
}

void cb_scans_deinit(struct cb_scans *scans)
{
	free(scans->by_tally.items);
}
