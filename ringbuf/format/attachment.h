/* What `tracereader attach` and the libtrace.so that it loads into a process know of each other.
 * The library exports one struct attachment, which the reader reads and writes from outside. */
#pragma once

#include "ringbuf/format/patches.h"

#define ATTACHMENT_SYMBOL "libtrace_attachment"

/* Its number changes with anything in this file or in patches.h. */
#define ATTACHMENT_MAGIC "\x89ltattachment 1"

enum { ATTACHMENT_MOST_ANNEXES = 60, ATTACHMENT_MOST_REDIRECTIONS = 80 };

/* A function that is not the allocator's, and the hook that is to be bound in its place. */
struct redirection {
    uint64_t definition, hook;
};

struct store {
    uint64_t address;
    uint32_t size, value;
};

/* The argument of `start`. */
struct attach_request {
    /* Trampolines for the functions that get hooks of their own, or zeros. */
    uint64_t originals[DIRECT_COUNT];
    /* Calls to free that return into this code are the C library's to itself. */
    uint64_t inner_start, inner_size;
    char settings[8192]; /* "NAME=value" strings, and then an empty one */
    char problem[512];   /* the answer, if `start` returns false */
};

/* Each uint64_t is an address in the process. */
struct attachment {
    char magic[sizeof ATTACHMENT_MAGIC];
    uint8_t is_injected; /* set in the copy of the file that `attach` loads */
    uint8_t is_closed;   /* patched functions only forward, and no ring is started */
    uint8_t has_image;   /* there is a ring, or what is left of one, for `release` */

    uint64_t start;   /* bool (struct attach_request *); releases first */
    uint64_t release; /* void (void) */
    uint64_t thunk, direct_entries[DIRECT_COUNT];
    uint64_t header;           /* of the pointer to the ring's header */
    uint64_t threads_prepared; /* uint32_t: new threads that will use the ring, whatever comes */

    /* After these stores, no hook that begins uses the ring or the library's other memory. */
    struct store closing[3];

    uint64_t redirections; /* struct redirection[] */
    uint32_t redirection_count;

    /* From a thread pointer to the library's TLS block, and to bytes that are 0 outside a hook. */
    int64_t thread_storage, busy_flags[3];

    /* The reader's notes for its next run. */
    uint64_t runner, work_area;
    uint64_t annexes[ATTACHMENT_MOST_ANNEXES];
};
