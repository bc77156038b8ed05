/* The process behind a ring, opened for a look into its memory. It need not be stopped, but only
 * then is what is read of one moment. Nothing in it is trusted. */
#pragma once

#include "reader/inspect/memory.h"
#include "reader/inspect/memory_map.h"
#include "reader/sources/ring/ring_reader.h"
#include "ringbuf/format/guide.h"

struct subject {
    struct ring_reader *reader;
    pid_t pid;
    struct process_memory *memory;
    GArray *map; /* struct map_entry */
    struct guide guide;
    GArray *created_threads; /* struct guide_thread, by handle */
    GArray *modules;         /* struct loaded_module, by address */
};

/* The pid under which /proc shows the ring's writer, or -1 with the cause. */
pid_t subject_find_pid(struct ring_reader *reader, GError **error);

/* Whatever this returns, the subject must be closed. */
bool subject_open(struct subject *subject, struct ring_reader *reader, GError **error);
void subject_close(struct subject *subject);

/* Whether it is a Python whose small objects come from that one's own pool. */
bool subject_has_pymalloc(const struct subject *subject);

/* Whether it still runs the ring's image. What was read of one that does not may lack any part. */
bool subject_check_alive(const struct subject *subject, GError **error);

/* False unless all of it could be read. */
bool subject_read(const struct subject *subject, uint64_t address, void *bytes, size_t size);

/* 0 if it cannot be read. */
uint64_t subject_word(const struct subject *subject, uint64_t address);

/* The trace's stack for one of the ring's. */
static inline uint32_t subject_stack(const struct subject *subject, ring_ref stack)
{
    return code_map_stored_stack(&subject->reader->translator.code, stack);
}

/* Ends the walk of a list that the program has overwritten, and that runs in a circle. */
enum { LONGEST_LIST = 1 << 20 };
