#include "reader/inspect/stop.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reader/base/containers.h"
#include "reader/inspect/namespaces.h"
#include "reader/inspect/refusal.h"
#include "reader/inspect/status.h"

enum {
    STOP_PATIENCE_S = 3,
    LONGEST_NAP_US = 2000,
    REAPING_INTERVAL_US = 50000,
};

enum thread_state { THREAD_RUNS, THREAD_STOPPED, THREAD_ENDED, THREAD_UNREADABLE };

struct stop {
    pid_t pid;
    stopped_work *work;
    void *data;
    GError **error;
    GHashTable *seen; /* every id that was tried */
    GArray *threads;  /* struct stopped_thread */
    gint64 deadline_us;
    uint64_t stopped_ns;
    atomic_bool is_seizing;
    bool succeeded;
    GAsyncQueue *finished;
};

/* A stop is never taken off the kernel's books, for it would then forget the signal that caused it,
 * should this process die. Returns false if the thread is not ours to wait for. */
static bool peek(pid_t tid, siginfo_t *report)
{
    report->si_pid = 0;
    return waitid(P_PID, (id_t)tid, report, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* A traced thread that ends stays until its tracer has seen that. A process's end is left for its
 * parent, which may be this process. */
static void reap_if_ended(pid_t pid, pid_t id_in_proc, pid_t tid)
{
    siginfo_t report;
    if (id_in_proc != pid && peek(tid, &report) && report.si_pid && report.si_code != CLD_TRAPPED)
        waitid(P_PID, (id_t)tid, &report, WEXITED | WNOHANG | __WALL);
}

static enum thread_state look_at(pid_t pid, struct stopped_thread *thread)
{
    siginfo_t report;
    if (!peek(thread->tid, &report))
        return THREAD_ENDED;
    /* The end of a first thread is not reported while others run. */
    if (!report.si_pid)
        return thread->id_in_proc == pid && proc_thread_has_ended(pid) ? THREAD_ENDED : THREAD_RUNS;
    if (report.si_code != CLD_TRAPPED) {
        reap_if_ended(pid, thread->id_in_proc, thread->tid);
        return THREAD_ENDED;
    }
    long signal_number = report.si_status & 0xff;
    if (report.si_status >> 8 != PTRACE_EVENT_STOP) {
        /* A signal came first. It is delivered, and the thread stops before its handler. */
        ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
        ptrace(PTRACE_CONT, thread->tid, 0, signal_number);
        return THREAD_RUNS;
    }
    if (!registers_get(thread->tid, &thread->registers))
        return errno == ESRCH ? THREAD_RUNS : THREAD_UNREADABLE;
    thread->was_stopped = signal_number != SIGTRAP;
    if (!thread->was_stopped)
        registers_repeat_broken_call(thread->tid, thread->id_in_proc, &thread->registers);
    return THREAD_STOPPED;
}

/* Waits for those that were asked to stop, and keeps the ones that did. All are waited for even if
 * one fails, so that their broken calls are mended. */
static bool await_threads(struct stop *stop, GArray *asked, GError **error)
{
    for (gulong nap_us = 10;; nap_us = MIN(2 * nap_us, LONGEST_NAP_US)) {
        guint running = 0;
        for (guint i = 0; i < asked->len; i++) {
            struct stopped_thread thread = g_array_index(asked, struct stopped_thread, i);
            enum thread_state state = look_at(stop->pid, &thread);
            if (state == THREAD_UNREADABLE)
                return inspect_refused(error, stop->pid, INSPECT_STOP, errno);
            if (state == THREAD_STOPPED)
                g_array_append_val(stop->threads, thread);
            else if (state == THREAD_RUNS)
                g_array_index(asked, struct stopped_thread, running++) = thread;
        }
        g_array_set_size(asked, running);
        if (!running)
            return true;
        if (g_get_monotonic_time() > stop->deadline_us)
            return fail(error,
                        "cannot stop process %d: thread %d stayed in the kernel for %d s, as one "
                        "does that waits for a disk or in vfork",
                        stop->pid, g_array_index(asked, struct stopped_thread, 0).id_in_proc,
                        STOP_PATIENCE_S);
        g_usleep(nap_us);
    }
}

/* Asks the threads that are new to stop. Returns how many were new or unlisted, or -1. */
static int seize_new_threads(struct stop *stop, GArray *asked)
{
    g_autoptr(GArray) ids = proc_thread_ids(stop->pid);
    /* A thread that ends during a listing can make it skip another. */
    int new_count = proc_status_number(stop->pid, "Threads") > (long)ids->len;
    for (guint i = 0; i < ids->len; i++) {
        pid_t id = g_array_index(ids, pid_t, i);
        if (!g_hash_table_add(stop->seen, GINT_TO_POINTER(id)))
            continue;
        new_count++;
        struct stopped_thread thread = {.tid = proc_id_for_calls(id), .id_in_proc = id};
        if (thread.tid > 0 && ptrace(PTRACE_SEIZE, thread.tid, 0, 0) == 0) {
            ptrace(PTRACE_INTERRUPT, thread.tid, 0, 0);
            g_array_append_val(asked, thread);
            continue;
        }
        int code = errno;
        if (!proc_thread_has_ended(id)) {
            inspect_refused(stop->error, stop->pid, INSPECT_STOP, code);
            return -1;
        }
    }
    return new_count;
}

/* Only a running thread can start another, so a listing that shows no new one is whole. */
static bool stop_all_threads(struct stop *stop)
{
    g_autoptr(GArray) asked = g_array_new(false, false, sizeof(struct stopped_thread));
    for (int new_count; (new_count = seize_new_threads(stop, asked)) != 0;) {
        bool have_stopped = await_threads(stop, asked, new_count < 0 ? NULL : stop->error);
        if (new_count < 0 || !have_stopped)
            return false;
    }
    return stop->threads->len > 0 || inspect_refused(stop->error, stop->pid, INSPECT_STOP, ESRCH);
}

static int first_thread_first(const void *left, const void *right, void *pid)
{
    pid_t a = ((const struct stopped_thread *)left)->id_in_proc, first = *(pid_t *)pid;
    pid_t b = ((const struct stopped_thread *)right)->id_in_proc;
    return (a == first ? 0 : a) - (b == first ? 0 : b);
}

/* No request lets go of a thread that has not stopped. The end of its tracer does, which is why
 * that is a thread of its own. */
static void *trace(void *data)
{
    struct stop *stop = data;
    gint64 start_us = g_get_monotonic_time();
    stop->deadline_us = start_us + STOP_PATIENCE_S * G_USEC_PER_SEC;
    bool is_stopped = stop_all_threads(stop);
    stop->is_seizing = false;
    g_array_sort_with_data(stop->threads, first_thread_first, &stop->pid);
    struct stopped_process process = {stop->pid, (void *)stop->threads->data, stop->threads->len};
    stop->succeeded = is_stopped && stop->work(&process, stop->data, stop->error);
    for (size_t i = 0; i < process.thread_count; i++)
        ptrace(PTRACE_DETACH, process.threads[i].tid, 0, 0);
    stop->stopped_ns = (uint64_t)(g_get_monotonic_time() - start_us) * 1000;
    g_async_queue_push(stop->finished, stop);
    return NULL;
}

/* An exec waits until the threads that it killed are reaped, and holds a lock meanwhile for which
 * PTRACE_SEIZE waits. So the tracer cannot be the one to reap them. */
static void reap_until_finished(struct stop *stop)
{
    while (!g_async_queue_timeout_pop(stop->finished, REAPING_INTERVAL_US)) {
        if (!stop->is_seizing)
            continue;
        g_autoptr(GArray) ids = proc_thread_ids(stop->pid);
        FOR_EACH (const pid_t, id, ids)
            reap_if_ended(stop->pid, *id, proc_id_for_calls(*id));
    }
}

bool process_while_stopped(pid_t pid, stopped_work *work, void *data, uint64_t *stopped_ns,
                           GError **error)
{
    if (pid == proc_own_id())
        return fail(error, "cannot stop process %d: it is this one", pid);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(struct stopped_thread));
    g_autoptr(GAsyncQueue) finished = g_async_queue_new();
    struct stop stop = {.pid = pid,
                        .work = work,
                        .data = data,
                        .error = error,
                        .seen = seen,
                        .threads = threads,
                        .is_seizing = true,
                        .finished = finished};

    /* Ctrl-Z would leave the process stopped for as long as this one is. */
    struct sigaction ignore = {.sa_handler = SIG_IGN}, before;
    sigaction(SIGTSTP, &ignore, &before);
    GThread *tracer = g_thread_try_new("tracer", trace, &stop, error);
    if (tracer) {
        reap_until_finished(&stop);
        g_thread_join(tracer);
    }
    sigaction(SIGTSTP, &before, NULL);
    if (stopped_ns)
        *stopped_ns = stop.stopped_ns;
    return stop.succeeded;
}
