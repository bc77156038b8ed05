/* The tasks of fiber and promise libraries. */
#include "preload/events/api.h"
#include "preload/events/write.h"

static __thread libtrace_task current_task;
static _Atomic libtrace_task tasks_minted;
static _Atomic uint64_t turns[USER_TURN_SLOTS];

static libtrace_task actual(libtrace_task task)
{
    return task == LIBTRACE_CURRENT_TASK ? current_task : task;
}

static struct user_event with_text(enum user_event_kind kind, const char *text)
{
    size_t length = text ? strnlen(text, LIBTRACE_MAX_PAYLOAD) : 0;
    return (struct user_event){.kind = kind, .bytes = text, .size = length};
}

static void write_about(struct user_event event, libtrace_task task, libtrace_task other)
{
    event.first = actual(task);
    event.second = actual(other);
    if (event.first != LIBTRACE_NO_TASK)
        user_event_write(&event);
}

static void write_plain(enum user_event_kind kind, libtrace_task task, libtrace_task other)
{
    write_about((struct user_event){.kind = kind}, task, other);
}

libtrace_task events_task_mint(void)
{
    return ++tasks_minted;
}

int events_task_create(libtrace_task task, const char *kind, const char *label)
{
    libtrace_event name = names_register(kind, NULL, 0);
    if (name < 0)
        return name;
    struct user_event event = with_text(USER_TASK_CREATE, label);
    event.name = name_of(name);
    write_about(event, task, current_task);
    return 0;
}

void events_task_fork(libtrace_task task, libtrace_task parent)
{
    write_plain(USER_TASK_FORK, task, parent);
}

/* Tasks that share a slot may race, which can only cost them a turn or cut their spans. */
static uint16_t count_turn(libtrace_task task, uint64_t (*next)(uint64_t slot, uint64_t task))
{
    if (task == LIBTRACE_NO_TASK)
        return 0;
    _Atomic uint64_t *slot = &turns[task % USER_TURN_SLOTS];
    uint64_t turn = next(atomic_load_explicit(slot, memory_order_relaxed), task);
    atomic_store_explicit(slot, turn, memory_order_relaxed);
    return (uint16_t)turn;
}

void events_task_switch(libtrace_task task)
{
    struct user_event event = {
        .kind = USER_TASK_SWITCH, .first = actual(task), .second = current_task};
    current_task = event.first;
    count_turn(event.second, own_turn_on_leaving);
    event.turn = count_turn(event.first, own_next_turn);
    user_event_write(&event);
}

libtrace_task events_task_current(void)
{
    return current_task;
}

void events_task_wait(libtrace_task task)
{
    write_plain(USER_TASK_WAIT, task, current_task);
}

void events_task_read(libtrace_task task, libtrace_task by)
{
    write_plain(USER_TASK_READ, task, by);
}

void events_task_signal(libtrace_task task, libtrace_task by)
{
    write_plain(USER_TASK_SIGNAL, task, by);
}

void events_task_resolve(libtrace_task task)
{
    write_plain(USER_TASK_RESOLVE, task, LIBTRACE_NO_TASK);
}

void events_task_fail(libtrace_task task, const char *message)
{
    write_about(with_text(USER_TASK_FAIL, message), task, LIBTRACE_NO_TASK);
}

void events_task_should_resolve(libtrace_task task)
{
    write_plain(USER_TASK_SHOULD_RESOLVE, task, LIBTRACE_NO_TASK);
}

void events_scheduler_sleep(const char *reason)
{
    struct user_event event = with_text(USER_SLEEP, reason);
    user_event_write(&event);
}

void events_scheduler_wake(void)
{
    user_event_write(&(struct user_event){.kind = USER_WAKE});
}
