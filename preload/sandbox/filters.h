/* Copies of the program's seccomp filters. The shim makes only the system calls that they all
 * allow, since the kernel may answer any other by killing the program. A filter of one thread is
 * taken to bind them all. Lock-free; a forked child keeps the copies. */
#pragma once

#include <alloca.h>
#include <spawn.h>

#include "preload/sandbox/bpf.h"

/* Takes over the filters of the image before an exec. Call it before any system call. */
void filters_inherit(char *const *environment);

/* A filter's copy, from its making until the kernel has answered. */
struct filter_copy {
    char *text; /* NULL if there was no room */
    bool is_new;
};

struct filter_copy filters_copy(const struct sock_fprog *program);

/* `arguments` has six words. */
bool filter_allows(const struct filter_copy *copy, long number, const long *arguments);

void filters_obey(const struct filter_copy *copy);

/* The kernel has refused the filter. */
void filters_withdraw(const struct filter_copy *copy);

/* Whether a new program with this environment must be given the assignment below. */
bool filters_are_passed_in(char *const *environment);
char *filters_assignment(void);

/* The environment for a new program: `environment` itself, or a copy that also tells the program's
 * shim of the filters. That lies in `room`, which environment_room.h gives, or if that is NULL on
 * the caller's stack. */
#define ENVIRONMENT_WITH_FILTERS(environment, room)                                \
    __extension__({                                                                \
        size_t needed = filters_environment_size(environment);                     \
        needed ? filters_add_to_environment((room) ?: alloca(needed), environment) \
               : (environment);                                                    \
    })

size_t filters_environment_size(char *const *environment);
char *const *filters_add_to_environment(char **copy, char *const *environment);

/* Calls `spawn`, which is like posix_spawn, with that environment. */
int filters_spawn(__typeof__(posix_spawn) *spawn, pid_t *child, const char *program,
                  const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                  char *const *arguments, char *const *environment);
