/* An interpreter's functions tell a script's author little. This says how to blame the script's. */
#ifndef CALLBLAME_REPORTS_INTERPRETERS_H
#define CALLBLAME_REPORTS_INTERPRETERS_H

#include "callblame/view.h"

/* Adds a note if most of the first view's calls are blamed on an interpreter. */
struct cb_error *cb_note_interpreter(const struct cb_views *views);

#endif
