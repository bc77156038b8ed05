/* One event of each kind, in the subset of C that is also C++. Prints whether it is recording. */
#include <libtrace/events.h>
#include <math.h>
#include <stdio.h>

static const struct libtrace_field fields[] = {
    {"status", LIBTRACE_INT},    {"size", LIBTRACE_UINT}, {"share", LIBTRACE_DOUBLE},
    {"pa\"th", LIBTRACE_STRING}, {"key", LIBTRACE_BYTES},
};

static int leave_early(libtrace_event span)
{
    LIBTRACE_SCOPE(span);
    return libtrace_label("caf\xc3\xa9 \x1b[31m\xff");
}

static void write_tasks(void)
{
    libtrace_task fiber = libtrace_task_mint();
    libtrace_task promise = libtrace_task_mint();
    libtrace_task_create(fiber, LIBTRACE_KIND_TASK, "fiber");
    libtrace_task_switch(fiber);
    libtrace_task_create(promise, "future", NULL);
    libtrace_task_fork(promise, fiber);
    libtrace_task_should_resolve(promise);
    libtrace_task_wait(promise);
    libtrace_scheduler_sleep("poll");
    libtrace_scheduler_wake();
    libtrace_task_signal(promise, 77);
    libtrace_task_resolve(promise);
    libtrace_task_read(promise, LIBTRACE_CURRENT_TASK);
    libtrace_task_fail(libtrace_task_current(), "broken");
    libtrace_task_switch(LIBTRACE_NO_TASK);
}

int main(void)
{
    errno = EDOM;
    libtrace_event span = libtrace_register("span");
    libtrace_event level = libtrace_register("level");
    libtrace_event reply = libtrace_register_type("reply", fields, 5);
    static const struct libtrace_field verdict_field = {"score", LIBTRACE_DOUBLE};
    libtrace_event verdict = libtrace_register_type("verdict", &verdict_field, 1);

    libtrace_instant(span);
    libtrace_counter(level, INT64_MIN);
    libtrace_counter(level, 40);
    libtrace_counter_add(level, -2);
    int errors = leave_early(span);
    errors |=
        LIBTRACE_WRITE(reply, libtrace_int(-5), libtrace_uint(UINT64_MAX), libtrace_double(0.1),
                       libtrace_string_n("/a\nbcd", 4), libtrace_bytes("\0\xff", 2));
    errors |= LIBTRACE_BEGIN_WITH(span, verdict, libtrace_double(1.5));
    errors |= LIBTRACE_END_WITH(span, verdict, libtrace_double(HUGE_VAL));
    libtrace_heap_alloc(level, &fields[0], 24);
    libtrace_heap_free(level, &fields[0]);
    libtrace_heap_reset(level);
    write_tasks();
    errors |= errno != EDOM;
    printf("%d\n", libtrace_is_recording());
    return errors != 0;
}
