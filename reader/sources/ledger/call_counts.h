/* Which allocations a source has reported, by stack and size, so that a ledger need only add the
 * rest. */
#pragma once

#include "reader/sources/ledger/heap_lines.h"

struct call_counts;

struct call_counts *call_counts_new(void);
void call_counts_free(struct call_counts *counts);

/* Counts the allocations among single events. */
void call_counts_take_events(struct call_counts *counts, const struct event *events, size_t count);

/* To learn what is new: give each of a ledger's totals, whose `sample_level` is 0 unless it is of
 * samples, and then take the lines that go beyond what was reported. They count as reported too. */
void call_counts_take_total(struct call_counts *counts, const struct heap_line *total,
                            unsigned sample_level);
GArray *call_counts_take_news(struct call_counts *counts, uint32_t sample_bytes);
