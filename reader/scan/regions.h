/* A process's address space, cut into ranges by what they are for. */
#pragma once

#include "reader/scan/subject.h"

enum region_role {
    REGION_PROGRAM,   /* all else, which includes the blocks that glibc maps one by one */
    REGION_GLOBALS,   /* `owner` is the module's index */
    REGION_STACK,     /* a thread's, also one that has ended; it ends with the thread's TLS */
    REGION_ALLOCATOR, /* where it keeps blocks and its own data */
    REGION_TRACER,    /* the shim's data, its private memory and its ring */

    /* Only a stopped process has these. `owner` is the thread's index. */
    REGION_FRAMES,
    REGION_THREAD_LOCAL,
    REGION_DEAD_STACK,
};

struct region {
    uint64_t start, end;
    enum region_role role;
    uint32_t owner;
    const struct map_entry *mapping; /* which holds all of it */
};

/* An array of struct region, by address, that covers the subject's map. It must not outlast that.
 */
GArray *regions_new(const struct subject *subject);

/* The one that holds `address`, or NULL. */
static inline const struct region *regions_find(const GArray *regions, uint64_t address)
{
    return address_ranges_search(regions, address);
}

/* Claims are regions without mappings. Where they overlap, the one that starts first wins. */
GArray *claims_new(void);
void claim(GArray *claims, uint64_t start, uint64_t end, enum region_role role, uint32_t owner);

/* Gives the claimed ranges their roles, and empties `claims`. */
void regions_grant(GArray *regions, GArray *claims);

/* Where the stack is of a thread that the program has created. False if that is not known, or the
 * memory has since been put to another use. */
bool find_thread_stack(const struct subject *subject, const struct guide_thread *thread,
                       uint64_t *start, uint64_t *end);

bool is_executable_module(const struct subject *subject, uint32_t module);
