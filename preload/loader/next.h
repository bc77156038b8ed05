/* The definitions that the hooks stand in front of. */
#pragma once

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <pty.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include "preload/loader/allocators.h"
#include "preload/loader/image.h"
#include "ringbuf/format/layout.h"

/* C23; the C library may not have them. */
void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

/* The C library exports these, but no header has them. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t unit, size_t size);
void *__libc_valloc(size_t size);
void *__libc_pvalloc(size_t size);
void __libc_free(void *block);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

typedef void exit_handler(void *argument, int status);
int __libc_start_main(void *main, int argc, char **argv, void *init, void *fini,
                      exit_handler *loader_fini, void *stack_end);

/* clang-format off */
#define FOR_EACH_NEXT_FUNCTION(X) \
    X(malloc) X(calloc) X(realloc) X(reallocarray) X(free) X(free_sized) X(free_aligned_sized) \
    X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc) \
    X(__libc_malloc) X(__libc_calloc) X(__libc_realloc) X(__libc_memalign) X(__libc_valloc) \
    X(__libc_pvalloc) X(__libc_free) X(strdup) X(strndup) X(realpath) \
    X(mmap) X(munmap) X(mremap) X(brk) X(sbrk) \
    X(pthread_create) X(thrd_create) X(pthread_setname_np) X(pthread_key_create) \
    X(prctl) X(syscall) \
    X(fork) X(_Fork) X(daemon) X(forkpty) X(posix_spawn) X(posix_spawnp) X(system) X(popen) \
    X(execve) X(execv) X(execvp) X(execvpe) X(fexecve) X(execveat) \
    X(wait) X(waitpid) X(wait3) X(wait4) X(waitid) \
    X(__libc_start_main) X(exit) X(_exit) X(quick_exit) X(dlclose) X(confstr)

#define FOR_EACH_JUMP(X) X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk)

/* Every form of operator new and delete, by its mangled name. */
#define FOR_EACH_OPERATOR(X) \
    X(_Znwm) X(_ZnwmRKSt9nothrow_t) X(_ZnwmSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t) \
    X(_Znam) X(_ZnamRKSt9nothrow_t) X(_ZnamSt11align_val_t) X(_ZnamSt11align_val_tRKSt9nothrow_t) \
    X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdlPvSt11align_val_t) \
    X(_ZdlPvmSt11align_val_t) X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
    X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvRKSt9nothrow_t) X(_ZdaPvSt11align_val_t) \
    X(_ZdaPvmSt11align_val_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)
/* clang-format on */

#define OPERATOR_INDEX(name) OPERATOR##name,
enum operator_index { FOR_EACH_OPERATOR(OPERATOR_INDEX) OPERATOR_COUNT };

extern const char *const operator_names[OPERATOR_COUNT];

#define JUMP_INDEX(name) JUMP_##name,
enum jump_index { FOR_EACH_JUMP(JUMP_INDEX) JUMP_COUNT };

/* Who serves a form of new or delete. */
enum operator_route {
    ROUTE_UNRESOLVED,
    /* The C++ runtime or nobody: it would only call malloc or free, so the hook does that. */
    ROUTE_MALLOC,
    /* The allocator itself, which need not pass through malloc. */
    ROUTE_ALLOCATOR,
    /* The program's own replacement, or a runtime that may lead to it. Its blocks are seen where it
     * gets them, from malloc or mmap. */
    ROUTE_PROGRAM,
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define NEXT_FUNCTION_MEMBER(name) __typeof__(name) *name;

struct next_definitions {
    FOR_EACH_NEXT_FUNCTION(NEXT_FUNCTION_MEMBER)
    void (*jumps[JUMP_COUNT])(void *place, int value);
    void *operators[OPERATOR_COUNT];
    /* What a hook calls in place of another function: the next definition, unless the program has
     * put its own in front of the hooks. */
    __typeof__(malloc) *program_malloc;
    __typeof__(aligned_alloc) *program_aligned_alloc;
    __typeof__(realloc) *program_realloc;
    __typeof__(free) *program_free;
    enum operator_route routes[OPERATOR_COUNT];

    const struct link_map *last_initial_module;
    struct address_range own_code, loader_code;
    struct address_range allocator_code; /* empty for the C library's allocator */
    struct address_range unwinder_code;  /* libunwind's, if it walks the stacks */
    struct address_range companion_code[ALLOCATOR_FAMILY_COUNT];
    enum trace_call missed_calls; /* a family that the program uses without its companion */
    enum ring_obstacle obstacle;
    atomic_bool resolved;
};

extern __attribute__((visibility("hidden"))) struct next_definitions next;

void next_resolve(void);

/* Every hook calls this, or something that does, before it uses `next`. */
static inline void next_ensure_resolved(void)
{
    if (__builtin_expect(!atomic_load_explicit(&next.resolved, memory_order_acquire), 0))
        next_resolve();
}

static inline bool allocator_defines(const void *function)
{
    return range_contains(&next.allocator_code, (uintptr_t)function);
}

/* An operator's next definition, looking also in C++ runtimes that were loaded since the start.
 * NULL if there is none. */
void *next_operator_anywhere(enum operator_index index);

/* Whether it defines a form of new or delete without being the C++ runtime. */
bool module_replaces_operators(const struct link_map *module);
