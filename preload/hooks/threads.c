/* Creating and naming threads. */
#include <errno.h>

#include "preload/lifecycle/thread.h"
#include "preload/lifecycle/thread_lane.h"
#include "preload/loader/next.h"
#include "preload/loader/older_glibc.h"

/* Both end in a tail call, so that the thread's stack looks as it does untraced. */
static void *start_posix_thread(void *data)
{
    struct lane *lane = data;
    void *(*routine)(void *) = lane->origin.routine;
    void *argument = lane->origin.argument;
    thread_begin(lane);
    return routine(argument);
}

static int start_c11_thread(void *data)
{
    struct lane *lane = data;
    thrd_start_t routine = lane->origin.routine;
    void *argument = lane->origin.argument;
    thread_begin(lane);
    return routine(argument);
}

/* False only before glibc 2.34, for a caller that found the hook by probing. */
static bool has_thread_library(void)
{
    if (next_ensure_resolved() && !next.pthread_create && next_find_thread_library())
        threads_take_key();
    return next.pthread_create;
}

static size_t stack_size_of(const pthread_attr_t *attributes)
{
    size_t size = 0;
    if (attributes)
        next.pthread_attr_getstacksize(attributes, &size);
    return size;
}

HOOK int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                        void *(*routine)(void *), void *argument)
{
    struct walk_origin origin = WALK_ORIGIN();
    if (!has_thread_library())
        return ENOSYS;
    note_second_thread();
    struct lane *lane = next_ensure_resolved()
                            ? thread_prepare(&origin, routine, argument, stack_size_of(attributes))
                            : NULL;
    if (!lane)
        return next.pthread_create(thread, attributes, routine, argument);
    int error = next.pthread_create(thread, attributes, start_posix_thread, lane);
    if (error)
        lane_give_back(lane, 0);
    return error;
}

HOOK int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    struct walk_origin origin = WALK_ORIGIN();
    if (!has_thread_library())
        return thrd_error;
    note_second_thread();
    struct lane *lane = thread_prepare(&origin, routine, argument, 0);
    if (!lane)
        return next.thrd_create(thread, routine, argument);
    int result = next.thrd_create(thread, start_c11_thread, lane);
    if (result != thrd_success)
        lane_give_back(lane, 0);
    return result;
}

HOOK int pthread_setname_np(pthread_t thread, const char *name)
{
    if (!has_thread_library())
        return ENOSYS;
    int32_t tid = next_ensure_resolved() ? tid_of(thread) : 0;
    int error = next.pthread_setname_np(thread, name);
    if (!error && tid)
        thread_note_name(tid, name);
    return error;
}

HOOK int pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
    if (!has_thread_library())
        return ENOSYS;
    int error = next.pthread_key_create(key, destructor);
    return error == EAGAIN && threads_give_up_key() ? next.pthread_key_create(key, destructor)
                                                    : error;
}
