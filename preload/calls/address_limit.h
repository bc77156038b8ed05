/* Giving address space back to a program that lowers its RLIMIT_AS. Nothing here changes errno. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Before any call that may set a limit, with its arguments; `limit` is a struct rlimit. Makes room
 * first, since other threads may need it at once. Returns whether address_limit_obey() is due. */
bool address_limit_expect(pid_t pid, unsigned resource, const void *limit);

/* After that call has succeeded. */
void address_limit_obey(void);
