/* In a sum, a worker's exit looks like memory that was given back, and hides what the others go on
 * losing. So some processes are also followed each by itself. With more, one exit matters little.
 */
#pragma once

#include "reader/analyses/growth/trends.h"

enum { PROCESSES_APART = 32 };

struct process_apart {
    uint32_t id;     /* NO_ID once it has ended, or if there is none */
    uint64_t end_ns; /* 0 if there is none */
    struct trends trends;
};

struct process_trends {
    const struct trends *together; /* stands for the first process while that is the only one */
    struct process_apart each[PROCESSES_APART];
    size_t rooms_used; /* no later one of those has had a process */
    uint64_t starts;
};

void process_trends_init(struct process_trends *apart, const struct trends *together,
                         struct owner *owner);
void process_trends_follow(struct process_trends *apart, const struct stream *stream,
                           const struct step *step);

/* struct rising_stack, of those that ran for at least half of the window. The caller frees it. */
GArray *process_trends_judge(struct process_trends *apart, const struct judging *judging,
                             struct stream_times times);
