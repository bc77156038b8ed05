/* Keeps what each process found that its runtimes still pointed to as it ended. */
#pragma once

#include "reader/analyses/site_table.h"
#include "reader/stream/merge.h"
#include "reader/stream/stream.h"

struct runtime_holdings {
    struct stream *stream;
    GHashTable *by_process; /* arrays of struct site */
};

void runtime_holdings_init(struct runtime_holdings *holdings, struct stream *stream);

/* Takes an EVENT_RUNTIME_HOLDS. */
void runtime_holdings_take(struct runtime_holdings *holdings, const struct event *event);

void runtime_holdings_follow_merge(struct runtime_holdings *holdings, const struct merge *merge);

/* Adds the process's to a table of struct amount. */
void runtime_holdings_add(const struct runtime_holdings *holdings, uint32_t process,
                          struct site_table *sums);
