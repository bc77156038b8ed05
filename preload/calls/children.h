/* What a process knows of its children, by which the reader finds those that left no ring. */
#pragma once

#include "preload/walker/walker.h"

struct child {
    enum trace_call call;
    int32_t pid;         /* 0 if the C library keeps it to itself */
    const char *program; /* NULL for a copy of this process */
    char *const *environment;
};

/* `origin` may be NULL. */
void children_note_start(const struct child *child, const struct walk_origin *origin);

void children_note_failed_start(int32_t pid);
void children_note_killed(int32_t pid, int signal);
