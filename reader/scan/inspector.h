/* Looks into the processes whose rings a source reads: each as it waits at its exit, or each once,
 * when its ring is opened. */
#pragma once

#include "reader/model/findings.h"
#include "reader/sources/ring/inspection.h"

struct inspection_request {
    unsigned goals;                   /* enum inspection_goal; 0 asks for no inspector */
    const char *const *debug_folders; /* as for symbols_new() */
};

/* Each is NULL if nothing is asked for. The request's folders must outlast the result. */
struct ring_inspector *inspector_for_now(struct trace *trace,
                                         const struct inspection_request *request);

/* Call it before any process starts: they find the doorbell in their trace folder. */
struct ring_inspector *inspector_for_exits(struct trace *trace,
                                           const struct inspection_request *request,
                                           const char *folder);
