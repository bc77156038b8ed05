/* An OCaml 5 runtime's PID.events file: a header, a ring for each domain, and a table of names. */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define EVENTS_SUFFIX ".events"

struct events_header {
    uint64_t version, domains, ring_header_bytes, ring_bytes, ring_words;
    uint64_t ring_headers_offset, rings_offset;
    uint64_t names_offset; /* 0 before OCaml 5.1 */
};

/* Positions count words since the ring began. */
struct ring_ends {
    _Atomic uint64_t head, tail;
};

struct events_file {
    char *path;
    struct events_header header; /* a checked copy */
    const uint8_t *bytes;
    uint64_t size;
    bool cut; /* it is shorter than its header says */
    int64_t modified_wall_ns;
    struct shrink_guard *guard;
};

/* NULL, with one clear line, for a file that is missing, foreign, newer, or not yet started. */
struct events_file *events_file_open(const char *path, GError **error);
void events_file_close(struct events_file *file);

/* Whether `path` is a regular file that is named like one, or starts like one. */
bool is_events_file(const char *path);

/* The pid in a name such as "1234.events", or 0. */
int pid_in_events_name(const char *path);

/* The path of the file that a running process writes, or NULL. The caller frees it. */
char *events_file_of_process(int pid);

const struct ring_ends *events_file_ring_ends(const struct events_file *file, unsigned domain);

/* A ring's words. `*present` is how many of them the file has: all, unless it is cut. */
const uint64_t *events_file_ring(const struct events_file *file, unsigned domain,
                                 uint64_t *present);

/* A copy of the name of a user's event, or NULL if the file has none. */
char *events_file_user_name(const struct events_file *file, unsigned id);
