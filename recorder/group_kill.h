/* A SIGKILL to the process group ends the command too, so `run --every` saves first. */
#ifndef CALLBLAME_RECORDER_GROUP_KILL_H
#define CALLBLAME_RECORDER_GROUP_KILL_H

#include <stdint.h>

/* Takes the arguments of kill(), and waits for a save if the call would kill the command. */
void cb_before_kill(int32_t pid, int signal);

#endif
