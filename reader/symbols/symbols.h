/* Names for a trace's frames. A failure here costs only names: it becomes a note in the trace. */
#pragma once

#include "reader/model/trace.h"

struct symbols;

/* An address within the frame's instruction. A return address is that of the next one, which may
 * belong to another line or function. */
static inline uint64_t frame_call_offset(const struct frame *frame)
{
    return frame->offset - (frame->kind == FRAME_RETURN || frame->kind == FRAME_GENERATED);
}

/* `debug_folders` ends with NULL, or is NULL. With any, frames that a .trace carries without names
 * or lines are looked up again. `trace` must outlive the result. */
struct symbols *symbols_new(struct trace *trace, const char *const *debug_folders);
void symbols_free(struct symbols *symbols);

/* Never NULL: a frame that cannot be named has one empty location. The result is also stored in
 * the frame, and lives as long as the trace. */
const struct symbol *symbols_of(struct symbols *symbols, uint32_t frame);

/* The same for any address, from the module's files. The caller frees the result. */
struct symbol *symbols_at(struct symbols *symbols, const struct module *module, uint64_t offset);

/* See routines.h. They last as long as `symbols`. */
struct routines *symbols_routines(struct symbols *symbols);

/* Starts looking up, on another thread, the frames that are new since the last call, and stores
 * the answers that are ready in their frames. Returns at once. */
void symbols_prefetch(struct symbols *symbols);

/* Gives every frame its symbol. */
void symbols_resolve_all(struct symbols *symbols);

/* One line on getting symbols, if a frame asked for through symbols_of() had no name; else NULL.
 * The caller frees it. */
char *symbols_hint(const struct symbols *symbols);
