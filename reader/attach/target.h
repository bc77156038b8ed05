/* The process that is attached to, and the stops in which it is changed. */
#pragma once

#include "reader/attach/modules.h"
#include "reader/inspect/stop.h"

struct target {
    pid_t pid, tid; /* the latter is a thread that lives */
    struct process_memory *memory;
    int lock;

    /* The kernel's random bytes, which tell the program from one that has replaced it. */
    uint64_t random_address;
    uint8_t random[16];

    struct remote_module *loader;
    GPtrArray *modules;                   /* as of target_list_modules() */
    struct remote_module *libc, *library; /* among those; libtrace.so may be NULL */

    GArray *annexes; /* struct address_range: those of earlier attachments */

    uint64_t runner, work_area; /* see errand.h; 0 until they are mapped */
    int patience_ms;
    uint64_t longest_pause_ns;
};

/* Fails if it is no running program of glibc's. Errors here and below are clauses about "it". */
bool target_open(struct target *target, pid_t pid, GError **error);
void target_close(struct target *target);

bool target_read(const struct target *target, uint64_t address, void *bytes, size_t size,
                 GError **error);
bool target_write(const struct target *target, uint64_t address, const void *bytes, size_t size,
                  GError **error);

/* For a `stopped_work` that has come at a bad moment. Returns false. */
bool not_yet(GError **error, const char *reason);

/* Stops the process for `work`, again and again while that says not_yet(), for up to `patience_ms`.
 */
bool target_while_stopped(struct target *target, stopped_work *work, void *data, GError **error);

/* In a stop: says not_yet() if a thread holds one of the loader's locks. */
bool target_check_loader_is_idle(const struct target *target, GError **error);

bool target_list_modules(struct target *target, GError **error);

/* Makes a sentence of such a clause. `verb` is as "attach to". */
void target_name_in_error(GError **error, const char *verb, pid_t pid);
