/* A thunk stands for one Python callable. It leaves its number here, and jumps to the trampoline that asks for it. */
#include "glue.h"

static _Thread_local int64_t chosen;

void fortlane_choose(int64_t number) { chosen = number; }

int64_t fortlane_chosen(void) { return chosen; }
