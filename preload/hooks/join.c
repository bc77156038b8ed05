/* Joining and detaching threads, to know which ended ones nobody has collected. */
#include <errno.h>

#include "preload/lifecycle/thread.h"
#include "preload/loader/next.h"
#include "preload/state/guide.h"

/* Returns whether there is a record. None is kept across a call, during which `detach` may come. */
static bool add_to_unjoined(pthread_t thread, int change)
{
    struct guide_thread *record = process_ensure_started() ? guide_thread_of(thread) : NULL;
    if (record)
        record->unjoined += change;
    return record;
}

/* Before the call, since afterwards the handle may be a new thread's. */
static bool count_as_collected(pthread_t thread)
{
    return add_to_unjoined(thread, -1);
}

static int settle(pthread_t thread, bool was_counted, int error)
{
    if (was_counted && error)
        add_to_unjoined(thread, 1);
    return error;
}

_Static_assert(thrd_success == 0, "settle() serves both families");

HOOK int pthread_join(pthread_t thread, void **result)
{
    if (!has_thread_library())
        return ENOSYS;
    bool was_counted = count_as_collected(thread);
    return settle(thread, was_counted, next.pthread_join(thread, result));
}

HOOK int pthread_tryjoin_np(pthread_t thread, void **result)
{
    if (!has_thread_library())
        return ENOSYS;
    bool was_counted = count_as_collected(thread);
    return settle(thread, was_counted, next.pthread_tryjoin_np(thread, result));
}

HOOK int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *deadline)
{
    if (!has_thread_library())
        return ENOSYS;
    bool was_counted = count_as_collected(thread);
    return settle(thread, was_counted, next.pthread_timedjoin_np(thread, result, deadline));
}

HOOK int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
                              const struct timespec *deadline)
{
    if (!has_thread_library() || !next.pthread_clockjoin_np)
        return ENOSYS;
    bool was_counted = count_as_collected(thread);
    return settle(thread, was_counted, next.pthread_clockjoin_np(thread, result, clock, deadline));
}

HOOK int pthread_detach(pthread_t thread)
{
    if (!has_thread_library())
        return ENOSYS;
    bool was_counted = count_as_collected(thread);
    return settle(thread, was_counted, next.pthread_detach(thread));
}

HOOK int thrd_join(thrd_t thread, int *result)
{
    if (!has_thread_library())
        return thrd_error;
    bool was_counted = count_as_collected(thread);
    return settle(thread, was_counted, next.thrd_join(thread, result));
}

HOOK int thrd_detach(thrd_t thread)
{
    if (!has_thread_library())
        return thrd_error;
    bool was_counted = count_as_collected(thread);
    return settle(thread, was_counted, next.thrd_detach(thread));
}
