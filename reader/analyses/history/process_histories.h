/* The heap of each process by itself, for as many as there is room for: those that run, and of
 * those that have ended, the ones that ended abnormally or had the highest peaks. While there is
 * only one process, it keeps nothing. */
#pragma once

#include "reader/analyses/history/history.h"
#include "reader/analyses/site_totals.h"

struct process_history {
    uint32_t process;
    bool ended;
    struct history *history;
    struct site_totals *totals;
};

/* Must become the stream's consumer before `history` and `totals` do, so that it can copy them at
 * the moment when a second process appears. So those are given afterwards. */
struct process_histories *process_histories_new(struct stream *stream);
void process_histories_set_whole(struct process_histories *histories, const struct history *history,
                                 const struct site_totals *totals);

/* NULL if it has none for that process. */
const struct process_history *process_histories_find(const struct process_histories *histories,
                                                     uint32_t process);
