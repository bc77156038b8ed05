#include "reader/sources/ocaml/runtime.h"

#include <string.h>

#include "reader/base/text.h"
#include "reader/inspect/status.h"
#include "reader/sources/shrink_guard.h"
#include "ringbuf/system/clock.h"

enum {
    LIVE_CHECK_INTERVAL_NS = 250000000,
    NUMBERING_WAIT_NS = 50000000,
    NUMBERING_POLL_US = 1000,
};

static const char only_ocaml_events[] = "its OCaml ring holds no calls to malloc";

static struct domain *domain_at(const struct runtime *runtime, unsigned index)
{
    return g_ptr_array_index(runtime->domains, index);
}

static void free_domain(void *data)
{
    struct domain *domain = data;
    if (domain)
        domain_ring_clear(&domain->ring);
    g_free(domain);
}

/* The message that the runtime began with, unless it has been overwritten. */
static const struct message *start_message(const struct events_file *file)
{
    uint64_t present;
    const struct message *first = (const void *)events_file_ring(file, 0, &present);
    bool is_there = present > MESSAGE_HEAD_WORDS && !events_file_ring_ends(file, 0)->head &&
                    first->header == header_of(MESSAGE_LIFECYCLE, MESSAGE_HEAD_WORDS + 1);
    return is_there ? first : NULL;
}

static bool writer_runs(const struct runtime *runtime)
{
    g_autofree char *path = events_file_of_process(runtime->writer_pid);
    return path != NULL;
}

struct runtime *runtime_open(struct trace *trace, const char *path, int writer_pid,
                             enum numbering numbering, GError **error)
{
    struct events_file *file = events_file_open(path, error);
    if (!file)
        return NULL;
    const struct message *start = start_message(file);
    int pid = start ? (int)(start->payload[0] & INT32_MAX) : pid_in_events_name(path);
    struct runtime *runtime = g_new(struct runtime, 1);
    *runtime = (struct runtime){
        .trace = trace,
        .file = file,
        .domains = g_ptr_array_new_with_free_func(free_domain),
        .pid = pid ? pid : writer_pid,
        .writer_pid = writer_pid ? writer_pid : pid,
        .live = true,
        .start_stamp = start ? start->time_ns : 0,
        .numbering = numbering || file->header.names_offset ? numbering : NUMBERING_BEFORE_5_3,
        .names = g_hash_table_new(NULL, NULL),
    };
    g_ptr_array_set_size(runtime->domains, (int)file->header.domains);
    runtime_refresh(runtime);
    return runtime;
}

void runtime_free(struct runtime *runtime)
{
    g_hash_table_unref(runtime->names);
    g_ptr_array_unref(runtime->domains);
    events_file_close(runtime->file);
    g_free(runtime);
}

/* An OCaml program that executes another leaves it the same file. */
static void notice_restart(struct runtime *runtime)
{
    const struct message *start = start_message(runtime->file);
    uint64_t stamp = start ? start->time_ns : 0;
    /* As for any message, the copy counts only if it was not being overwritten. */
    atomic_thread_fence(memory_order_acquire);
    if (!stamp || stamp == runtime->start_stamp || !start_message(runtime->file))
        return;
    runtime->start_stamp = stamp;
    for (unsigned i = 0; i < runtime->domains->len; i++)
        if (domain_at(runtime, i))
            domain_ring_restart(&domain_at(runtime, i)->ring);
}

static void refresh_domain(struct runtime *runtime, unsigned index)
{
    struct domain *domain = domain_at(runtime, index);
    if (!domain) {
        if (!events_file_ring_ends(runtime->file, index)->tail)
            return;
        domain = runtime->domains->pdata[index] = g_new(struct domain, 1);
        *domain = (struct domain){.runtime = runtime, .index = index, .thread = NO_ID};
        domain_ring_init(&domain->ring, runtime->file, index);
    }
    domain_ring_refresh(&domain->ring);
    if (runtime->numbering == NUMBERING_UNKNOWN)
        runtime->numbering = domain->ring.numbering;
}

void runtime_refresh(struct runtime *runtime)
{
    /* This comes first, so that the last words of a writer that has gone are copied. */
    uint64_t now = ring_clock_ns(CLOCK_MONOTONIC);
    if (runtime->live &&
        (runtime->stopped || now - runtime->live_checked_ns >= LIVE_CHECK_INTERVAL_NS)) {
        runtime->live = writer_runs(runtime);
        runtime->live_checked_ns = now;
    }
    notice_restart(runtime);
    for (unsigned i = 0; i < runtime->domains->len; i++)
        refresh_domain(runtime, i);
}

bool runtime_has_messages(const struct runtime *runtime)
{
    for (unsigned i = 0; i < runtime->domains->len; i++)
        if (domain_at(runtime, i) && domain_ring_peek(&domain_at(runtime, i)->ring))
            return true;
    return false;
}

uint64_t runtime_end_time(const struct runtime *runtime)
{
    uint64_t time_ns = 0;
    for (unsigned i = 0; i < runtime->domains->len; i++) {
        struct domain_ring ring;
        domain_ring_init(&ring, runtime->file, i);
        domain_ring_refresh(&ring);
        for (const struct message *next; (next = domain_ring_peek(&ring)); domain_ring_take(&ring))
            time_ns = MAX(time_ns, next->time_ns);
        domain_ring_clear(&ring);
    }
    return time_ns;
}

/* Its process. */

void runtime_join(struct runtime *runtime, struct process *process)
{
    runtime->process = process;
    for (unsigned i = 0; i < runtime->domains->len; i++)
        if (domain_at(runtime, i))
            domain_at(runtime, i)->thread = NO_ID;
}

static struct process *find_traced_process(const struct runtime *runtime)
{
    for (uint32_t id = runtime->trace->processes->len; id-- > 0;) {
        struct process *process = trace_process(runtime->trace, id);
        if (process->pid == runtime->pid && process->start_ns <= runtime->last_ns &&
            (process->end == END_RUNNING || process->end_ns >= runtime->last_ns) &&
            process->untraced != only_ocaml_events)
            return process;
    }
    return NULL;
}

/* The file has no wall time. If it is from before this boot, its own date has to do. */
static void anchor_wall_time(const struct runtime *runtime)
{
    int64_t boot_wall_ns =
        (int64_t)(ring_clock_ns(CLOCK_REALTIME) - ring_clock_ns(CLOCK_MONOTONIC));
    int64_t modified_ns = runtime->file->modified_wall_ns;
    bool same_boot = runtime->live || modified_ns >= boot_wall_ns;
    if (!runtime->trace->wall_anchors->len)
        trace_anchor_wall_time(runtime->trace, runtime->last_ns,
                               same_boot ? boot_wall_ns
                                         : (int64_t)((uint64_t)modified_ns - runtime->last_ns));
}

static struct process *add_process(const struct runtime *runtime)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", proc_live_thread(runtime->writer_pid));
    g_autofree char *executable = runtime->live ? g_file_read_link(link, NULL) : NULL;
    struct process *process = trace_add_process(runtime->trace);
    process->pid = runtime->pid;
    process->executable = trace_keep_string(runtime->trace, executable ? executable : "");
    process->command = executable ? path_last_component(process->executable) : "ocaml";
    g_strfreev(process->argv);
    process->argv = g_strdupv((char *[]){(char *)process->command, NULL});
    process->start_ns = runtime->last_ns;
    process->start_mode = MODE_EVENTS;
    process->clock = TRACE_CLOCK_MONOTONIC;
    process->untraced = only_ocaml_events;
    process->exit_status = -1;
    anchor_wall_time(runtime);
    return process;
}

static void add_thread(struct domain *domain)
{
    struct runtime *runtime = domain->runtime;
    g_autofree char *name = g_strdup_printf("domain %u", domain->index);
    struct thread *thread = trace_add_thread(runtime->trace, runtime->process->id,
                                             FIRST_DOMAIN_TID + (int32_t)domain->index);
    thread->name = trace_keep_string(runtime->trace, name);
    domain->thread = thread->id;
    runtime->process->totals.threads += runtime->owns_process;
}

struct event *domain_add_event(struct domain *domain, struct ocaml_output *output,
                               enum event_kind kind)
{
    if (domain->thread == NO_ID)
        add_thread(domain);
    struct event event = {
        .time_ns = domain->runtime->last_ns,
        .process = domain->runtime->process->id,
        .thread = domain->thread,
        .stack = NO_STACK,
        .kind = kind,
    };
    g_array_append_val(output->events, event);
    return &g_array_index(output->events, struct event, output->events->len - 1);
}

static void find_process(struct domain *domain, struct ocaml_output *output)
{
    struct runtime *runtime = domain->runtime;
    struct process *traced = find_traced_process(runtime);
    runtime->owns_process = !traced;
    runtime_join(runtime, traced ? traced : add_process(runtime));
    if (!traced)
        runtime->exit = *domain_add_event(domain, output, EVENT_PROCESS_START);
}

/* The collection that will tell may be under way. */
static void wait_for_numbering(struct runtime *runtime)
{
    runtime->waited_for_numbering = true;
    uint64_t since_ns = MIN(runtime->last_ns, ring_clock_ns(CLOCK_MONOTONIC));
    while (runtime->numbering == NUMBERING_UNKNOWN && runtime->live &&
           ring_clock_ns(CLOCK_MONOTONIC) - since_ns < NUMBERING_WAIT_NS) {
        g_usleep(NUMBERING_POLL_US);
        runtime_refresh(runtime);
    }
}

void domain_deliver(struct domain *domain, struct ocaml_output *output)
{
    struct runtime *runtime = domain->runtime;
    const struct message *message = domain_ring_peek(&domain->ring);
    runtime->last_ns = MAX(runtime->last_ns, message->time_ns);
    if (!runtime->process)
        find_process(domain, output);
    if (runtime->numbering == NUMBERING_UNKNOWN && !runtime->waited_for_numbering &&
        message_is_phase(message) && phase_depends_on_numbering(header_id(message->header)))
        wait_for_numbering(runtime);
    domain_translate(domain, domain_ring_peek(&domain->ring), output);
    domain_ring_take(&domain->ring);
}

static const char *damage_of(const struct runtime *runtime)
{
    if (shrink_guard_has_fired(runtime->file->guard))
        return "shrank while it was read";
    if (runtime->file->cut)
        return "is cut short";
    for (unsigned i = 0; i < runtime->domains->len; i++)
        if (domain_at(runtime, i) && domain_at(runtime, i)->ring.damaged)
            return "is damaged";
    return NULL;
}

void runtime_finish(struct runtime *runtime, struct ocaml_output *output)
{
    struct process *process = runtime->process;
    const char *damage = damage_of(runtime);
    if (damage) {
        runtime->trace->damaged = true;
        if (process)
            process->damaged = true;
        trace_note(runtime->trace, "%s %s: only its intact part was read", runtime->file->path,
                   damage);
    }
    if (runtime->waited_for_numbering && runtime->numbering == NUMBERING_UNKNOWN)
        trace_note(runtime->trace,
                   "nothing shows which OCaml wrote %s: phases are named as since 5.3, unless "
                   "--ocaml-version says otherwise",
                   path_last_component(runtime->file->path));

    if (!process)
        return;
    if (runtime->owns_process && (runtime->stopped || !runtime->live))
        process->end = runtime->stopped ? END_EXIT : END_UNKNOWN;
    else if (!runtime->holds_exit)
        return;
    runtime->exit.kind = EVENT_PROCESS_EXIT;
    runtime->exit.time_ns = process->end_ns = MAX(process->end_ns, runtime->last_ns);
    g_array_append_val(output->events, runtime->exit);
}
