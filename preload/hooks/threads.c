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

static size_t stack_size_of(const pthread_attr_t *attributes)
{
    /* One that sets no size gives the default, and has nothing to destroy. */
    pthread_attr_t plain;
    if (!attributes)
        pthread_attr_init(&plain);
    size_t size = 0;
    next.pthread_attr_getstacksize(attributes ? attributes : &plain, &size);
    return size;
}

static void note_attributes(struct thread_origin *origin, const pthread_attr_t *attributes)
{
    int state = PTHREAD_CREATE_JOINABLE;
    pthread_attr_getdetachstate(attributes, &state);
    origin->is_joinable = state == PTHREAD_CREATE_JOINABLE;
    /* glibc keeps the stack's top, which is NULL unless the program has set one. */
    void *bottom = NULL;
    size_t size = 0;
    next.pthread_attr_getstack(attributes, &bottom, &size);
    origin->has_programs_stack = bottom && (uintptr_t)bottom + size != 0;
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
    if (attributes)
        note_attributes(&lane->origin, attributes);
    int error = next.pthread_create(thread, attributes, start_posix_thread, lane);
    if (error)
        thread_cancel(lane);
    return error;
}

HOOK int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    struct walk_origin origin = WALK_ORIGIN();
    if (!has_thread_library())
        return thrd_error;
    note_second_thread();
    struct lane *lane = thread_prepare(&origin, routine, argument, stack_size_of(NULL));
    if (!lane)
        return next.thrd_create(thread, routine, argument);
    int result = next.thrd_create(thread, start_c11_thread, lane);
    if (result != thrd_success)
        thread_cancel(lane);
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
