/* What `stats` learns from a trace's allocator calls, in a form that a .trace can carry, so that it
 * need not replay them. All other events are few, and are replayed as ever. docs/trace-format.md
 * gives the figures' order. */
#pragma once

#include "reader/analyses/site_totals.h"
#include "reader/analyses/tally.h"
#include "reader/analyses/timeline.h"
#include "reader/model/source.h"

/* A reader replays a file whose digest has another. Raise it if the figures change in any way. */
enum { DIGEST_VERSION = 1 };

/* The consumers that a digest stands in for. */
struct digested {
    struct tally *tally;
    struct site_totals *sites; /* SITES_OF_HEAP */
    struct timeline *timeline;
};

struct digest_maker;

/* Adds its consumers to `tally`'s stream, which must have no filter, and owns it. */
struct digest_maker *digest_maker_new(struct tally *tally);

/* Give it the events that the stream is given. False once it has given up. */
bool digest_maker_take(struct digest_maker *maker, const struct event *events, size_t count);

/* After the stream has finished. It lasts as long as that. NULL for a trace that is short, has
 * gaps, a program's own events or perhaps a fatal free, or has too many events other than calls. */
const struct digest *digest_maker_finish(struct digest_maker *maker);

/* After a stream without a filter has been given a digest's events and has finished: makes the
 * consumers what they would be after all events, but for SITE_ALLOCATED_BY_PEAK. Only `tally` is
 * needed. If the figures do not fit the trace, that is marked as damaged. */
void digest_apply(const GArray *figures, struct digested consumers);
