/* One OCaml runtime: its file, its domains, and the process that it is part of. */
#pragma once

#include "reader/model/payload.h"
#include "reader/sources/ocaml/domain_ring.h"

struct domain {
    struct runtime *runtime;
    unsigned index;
    struct domain_ring ring;
    uint32_t thread; /* NO_ID before its first event in the process */
};

/* Where events are put, and the payloads that they point to. */
struct ocaml_output {
    GArray *events;
    GPtrArray *payloads;
};

struct runtime {
    struct trace *trace;
    struct events_file *file;
    GPtrArray *domains; /* struct domain or NULL, by index */
    int pid;            /* as it knows itself; 0 if unknown */
    int writer_pid;     /* as we know it */
    bool live, stopped;
    uint64_t live_checked_ns, start_stamp;
    enum numbering numbering;
    bool waited_for_numbering;
    GHashTable *names; /* a header's type and id -> a name of the trace */

    struct process *process; /* NULL before its first event */
    bool owns_process;       /* no other source knows it */
    bool holds_exit;         /* the other source's last event waits in `exit` for ours */
    struct event exit;
    uint64_t last_ns;
};

/* `writer_pid` is 0 unless the file was found through a process. */
struct runtime *runtime_open(struct trace *trace, const char *path, int writer_pid,
                             enum numbering numbering, GError **error);
void runtime_free(struct runtime *runtime);

/* Copies what its domains have written, and looks whether it still runs. */
void runtime_refresh(struct runtime *runtime);

bool runtime_has_messages(const struct runtime *runtime);

/* The time of the last message that the file holds. */
uint64_t runtime_end_time(const struct runtime *runtime);

/* Makes its events those of `process` from now on. With NULL, the next event decides. */
void runtime_join(struct runtime *runtime, struct process *process);

/* Notes damage, and adds the process's last event if that is ours to give. */
void runtime_finish(struct runtime *runtime, struct ocaml_output *output);

/* Takes the domain's next message, which must exist, and adds its events. */
void domain_deliver(struct domain *domain, struct ocaml_output *output);

/* For translate.c: adds an event at the time of the current message. It lasts until the next. */
struct event *domain_add_event(struct domain *domain, struct ocaml_output *output,
                               enum event_kind kind);
void domain_translate(struct domain *domain, const struct message *message,
                      struct ocaml_output *output);
