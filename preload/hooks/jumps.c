/* A signal handler can leave by a jump, and then the call that it interrupted never ends. */
#include "preload/lifecycle/thread.h"
#include "preload/loader/next.h"

/* Declared by name, since the C library's header may turn each of these into another. */
#define JUMP_HOOK(name)                                           \
    HOOK void hook_##name(void *place, int value) __asm__(#name); \
    void hook_##name(void *place, int value)                      \
    {                                                             \
        if (next_ensure_resolved())                               \
            thread_abandon_calls();                               \
        next.jumps[JUMP_##name](place, value);                    \
    }

FOR_EACH_JUMP(JUMP_HOOK)
