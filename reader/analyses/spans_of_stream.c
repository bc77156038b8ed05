/* Apart from spans.c, so that the cursor library links no stream, and so no symbol lookup. */
#include "reader/analyses/spans_state.h"

struct spans *spans_new(struct stream *stream, const struct span_observer *observer)
{
    struct spans *spans = spans_new_unattached(stream_trace(stream), observer);
    spans->stream = stream;
    stream_add_consumer(stream, spans_take, spans);
    return spans;
}

void spans_finish(struct spans *spans)
{
    spans_finish_at(spans, stream_times(spans->stream).to_ns);
}
