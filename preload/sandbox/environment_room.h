/* Room for the copy of an environment that is too large for a small stack. A child that shares its
 * parent's memory cannot unmap it after a successful exec, so rooms are kept and used again.
 * Lock-free. */
#pragma once

#include <stddef.h>

/* NULL if the stack will do, or there is no memory. */
char **environment_room_take(size_t size);

/* For such a child: has the kernel give the room back when it executes a program or dies. Returns
 * the room, or NULL after giving it back at once if that cannot be arranged. */
char **environment_room_hold_until_exec(char **room);

/* `room` may be NULL. */
void environment_room_give_back(char **room);
