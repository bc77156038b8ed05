#include "reader/scan/inspector.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "reader/scan/reachability.h"
#include "reader/scan/rss/watch.h"

struct inspector {
    struct ring_inspector interface;
    unsigned goals;
    struct module_names *names;
    struct rss_watch rss;
    bool at_exits;
    char *doorbell_path;
    int doorbell; /* or -1 */
};

static bool is_due(struct ring_inspector *self, struct ring_reader *reader)
{
    if (!reader->file->live || reader->was_inspected)
        return false;
    if (!((struct inspector *)self)->at_exits)
        return true;
    _Atomic uint32_t *state = &reader->file->view.header->exit_wait;
    uint32_t unwatched = RING_EXIT_UNWATCHED;
    if (*state == unwatched)
        atomic_compare_exchange_strong(state, &unwatched, RING_EXIT_WATCHED);
    return *state == RING_EXIT_WAITING;
}

/* Done while the process is stopped, its other threads get no longer to run on what its destructors
 * have left than they would untraced. */
static void end_wait(struct ring_reader *reader)
{
    _Atomic uint32_t *state = &reader->file->view.header->exit_wait;
    if (atomic_exchange(state, RING_EXIT_RELEASED) == RING_EXIT_WAITING)
        syscall(SYS_futex, state, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static void inspect(struct ring_inspector *self, struct ring_reader *reader)
{
    struct inspector *inspector = (struct inspector *)self;
    if (inspector->at_exits)
        rss_watch_exit(&inspector->rss, reader);
    if (inspector->goals & (INSPECT_UNREACHABLE | INSPECT_HOLDERS))
        scan_reachability(reader, inspector->goals, inspector->names,
                          inspector->at_exits ? end_wait : NULL);
    if (inspector->at_exits)
        end_wait(reader);
}

static bool tree_is_due(struct ring_inspector *self, const GPtrArray *readers,
                        const struct rss_probe *probe, bool is_last)
{
    return rss_watch_is_due(&((struct inspector *)self)->rss, readers, probe->tree_bytes, is_last);
}

static void inspect_tree(struct ring_inspector *self)
{
    rss_watch_measure(&((struct inspector *)self)->rss);
}

static void sleep_until_rung(struct ring_inspector *self, unsigned microseconds)
{
    struct pollfd doorbell = {.fd = ((struct inspector *)self)->doorbell, .events = POLLIN};
    struct timespec time = {microseconds / G_USEC_PER_SEC, microseconds % G_USEC_PER_SEC * 1000L};
    char rings[4096];
    if (ppoll(&doorbell, 1, &time, NULL) > 0)
        while (read(doorbell.fd, rings, sizeof rings) == sizeof rings)
            continue;
}

static void free_inspector(struct ring_inspector *self)
{
    struct inspector *inspector = (struct inspector *)self;
    if (inspector->doorbell >= 0) {
        close(inspector->doorbell);
        unlink(inspector->doorbell_path);
    }
    g_free(inspector->doorbell_path);
    module_names_free(inspector->names);
    g_free(inspector);
}

struct ring_inspector *inspector_for_now(struct trace *trace,
                                         const struct inspection_request *request)
{
    if (!request->goals)
        return NULL;
    struct inspector *inspector = g_new(struct inspector, 1);
    *inspector = (struct inspector){
        .interface = {is_due, inspect, tree_is_due, inspect_tree, sleep_until_rung, free_inspector},
        .goals = request->goals,
        .names = module_names_new(trace, request->debug_folders),
        .rss = {.goals = request->goals},
        .doorbell = -1,
    };
    return &inspector->interface;
}

struct ring_inspector *inspector_for_exits(struct trace *trace,
                                           const struct inspection_request *request,
                                           const char *folder)
{
    struct inspector *inspector = (struct inspector *)inspector_for_now(trace, request);
    if (!inspector)
        return NULL;
    inspector->at_exits = inspector->rss.follows_peak = true;
    inspector->doorbell_path = g_build_filename(folder, RING_DOORBELL_NAME, NULL);
    /* As a writer too, it is never told that the last writer has gone. */
    if (mkfifo(inspector->doorbell_path, 0600) == 0)
        inspector->doorbell = open(inspector->doorbell_path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return &inspector->interface;
}
