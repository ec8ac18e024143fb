/* Who answers for a call: the nearest caller that SKIP and OWN do not pass over. */
#ifndef CALLBLAME_BLAME_H
#define CALLBLAME_BLAME_H

#include "callblame/view.h"

struct cb_blame_step;

/* Zero, with `views` and `form` set, is ready. */
struct cb_blame {
	const struct cb_views *views;
	enum cb_form form;
	uint8_t *roles;		      /* by frame */
	struct cb_blame_step **steps; /* by view, then by node */
	struct cb_buf text;
};

/* Sets *ret to the row for the calls at `node`, such as "parse <- load". Equal rows get equal
 * pointers, which last as long as the profile. */
struct cb_error *cb_blame_row(struct cb_blame *blame, uint32_t view, cb_node node,
			      const char **ret);

/* Whether blame passes through a frame. */
bool cb_blame_skips(const struct cb_settings *settings, const struct cb_frame_info *info);

void cb_blame_deinit(struct cb_blame *blame);

#endif
