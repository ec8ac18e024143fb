/* How `callblame run` instructs callblame-preload.so: through the program's environment. */
#ifndef CALLBLAME_PRELOAD_H
#define CALLBLAME_PRELOAD_H

/* The numbers of the signals to ignore again, which uftrace has reset. Commas part each list. */
#define CB_PRELOAD_IGNORED "CB_PRELOAD_IGNORED"

/* Set if the code does not report the functions that an exception leaves. */
#define CB_PRELOAD_NO_EXITS "CB_PRELOAD_NO_EXITS"

/* The symbols that get a stand-in. The Nth is N * CB_STAND_IN_SIZE bytes into CB_STAND_INS. */
#define CB_PRELOAD_WATCHED "CB_PRELOAD_WATCHED"
#define CB_STAND_INS "callblame_stand_ins"
#define CB_STAND_IN_SIZE 32
#define CB_STAND_IN_COUNT 512

#endif
