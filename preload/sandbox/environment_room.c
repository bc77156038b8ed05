#include "preload/sandbox/environment_room.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

#include "ringbuf/system/placement.h"
#include "ringbuf/system/syscall.h"

enum { MOST_ON_STACK = 1024, SMALLEST_ROOM = 16 << 10 };

struct room {
    struct room *next;
    size_t capacity;
    /* It poses as a robust mutex, in which the kernel clears a thread's id as that leaves. */
    _Atomic uint32_t user;
    struct robust_list_head held;
    char *variables[];
};

static _Atomic(struct room *) rooms;

static struct room *room_of(char **variables)
{
    return (struct room *)((char *)variables - offsetof(struct room, variables));
}

static char **add_room(size_t needed)
{
    size_t size = SMALLEST_ROOM;
    while (size < sizeof(struct room) + needed)
        size *= 2;
    /* As the C library maps a child's stack, so that a filter which lets it spawn allows this. */
    long start = SYSCALL(mmap, placement_take(size, 0), size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (syscall_failed(start))
        return NULL;
    struct room *room = (struct room *)start;
    room->capacity = size - sizeof *room;
    room->user = FUTEX_TID_MASK;
    room->next = rooms;
    while (!atomic_compare_exchange_weak(&rooms, &room->next, room)) {
    }
    return room->variables;
}

char **environment_room_take(size_t size)
{
    if (size <= MOST_ON_STACK)
        return NULL;
    for (struct room *room = rooms; room; room = room->next) {
        uint32_t user = room->user;
        if (room->capacity >= size && !(user & FUTEX_TID_MASK) &&
            atomic_compare_exchange_strong(&room->user, &user, FUTEX_TID_MASK))
            return room->variables;
    }
    return add_room(size);
}

/* A clone starts without a robust list, so this replaces none. */
char **environment_room_hold_until_exec(char **variables)
{
    if (!variables)
        return NULL;
    struct room *room = room_of(variables);
    room->held = (struct robust_list_head){.list = {&room->held.list},
                                           .list_op_pending = (struct robust_list *)&room->user};
    long pid = SYSCALL(getpid);
    if (pid > 0 && SYSCALL(set_robust_list, &room->held, sizeof room->held) == 0) {
        room->user = (uint32_t)pid;
        return variables;
    }
    environment_room_give_back(variables);
    return NULL;
}

void environment_room_give_back(char **variables)
{
    /* A scan for leaks would take what is left for roots. */
    for (char **variable = variables; variable && *variable; variable++)
        *variable = NULL;
    if (variables)
        room_of(variables)->user = 0;
}
