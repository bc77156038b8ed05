/* The definitions that the hooks forward to. */
#pragma once

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <pty.h>
#include <sched.h>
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
#include <wordexp.h>

#include "preload/loader/code_ranges.h"
#include "preload/loader/operators.h"
#include "ringbuf/format/layout.h"

/* C23; the C library may not have them. */
void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

/* Since glibc 2.39. */
__typeof__(posix_spawn) pidfd_spawn, pidfd_spawnp;

/* The C library exports these, but no header has them. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t unit, size_t size);
void *__libc_valloc(size_t size);
void *__libc_pvalloc(size_t size);
void __libc_free(void *block);
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*handler)(void *),
                           void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

typedef void exit_handler(void *argument, int status);
int __libc_start_main(void *main, int argc, char **argv, void *init, void *fini,
                      exit_handler *loader_fini, void *stack_end);

/* clang-format off */
/* Those of the heap come first, and then those of mappings, from mmap to sbrk. */
#define FOR_EACH_NEXT_FUNCTION(X) \
    X(malloc) X(calloc) X(realloc) X(reallocarray) X(free) X(free_sized) X(free_aligned_sized) \
    X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc) \
    X(__libc_malloc) X(__libc_calloc) X(__libc_realloc) X(__libc_memalign) X(__libc_valloc) \
    X(__libc_pvalloc) X(__libc_free) X(strdup) X(strndup) X(realpath) \
    X(mmap) X(munmap) X(mremap) X(brk) X(sbrk) \
    X(pthread_attr_getstacksize) X(pthread_getcpuclockid) X(pthread_key_delete) \
    X(pthread_setspecific) X(_pthread_cleanup_push) X(_pthread_cleanup_pop) X(dlopen) X(dlerror) \
    X(pthread_create) X(thrd_create) X(pthread_setname_np) X(pthread_key_create) \
    X(pthread_join) X(pthread_tryjoin_np) X(pthread_timedjoin_np) X(pthread_clockjoin_np) \
    X(pthread_attr_getstack) X(pthread_detach) X(thrd_join) X(thrd_detach) \
    X(prctl) X(syscall) X(mlockall) X(setrlimit) X(setrlimit64) X(prlimit) X(prlimit64) \
    X(fork) X(_Fork) X(daemon) X(forkpty) X(posix_spawn) X(posix_spawnp) X(system) X(popen) \
    X(wordexp) X(clone) X(pidfd_spawn) X(pidfd_spawnp) \
    X(execve) X(execv) X(execvp) X(execvpe) X(fexecve) X(execveat) \
    X(wait) X(waitpid) X(wait3) X(wait4) X(waitid) \
    X(__libc_start_main) X(exit) X(_exit) X(quick_exit) X(dlclose) X(confstr)

/* Those that behave otherwise for old programs. See hooks/versions.h. */
#define FOR_EACH_OLD_FUNCTION(X) X(posix_spawn) X(posix_spawnp) X(quick_exit) X(realpath)

#define FOR_EACH_JUMP(X) X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk)
/* clang-format on */

#define JUMP_INDEX(name) JUMP_##name,
enum jump_index { FOR_EACH_JUMP(JUMP_INDEX) JUMP_COUNT };

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define NEXT_FUNCTION_MEMBER(name) __typeof__(name) *name;
#define OLD_FUNCTION_MEMBER(name) __typeof__(name) *old_##name;

struct next_definitions {
    FOR_EACH_NEXT_FUNCTION(NEXT_FUNCTION_MEMBER)
    FOR_EACH_OLD_FUNCTION(OLD_FUNCTION_MEMBER)
    __typeof__(clock_gettime) *clock_gettime; /* always the C library's */
    void (*jumps[JUMP_COUNT])(void *place, int value);
    /* What a hook calls in place of another function: the next definition, unless the program has
     * put its own in front of the hooks. */
    __typeof__(malloc) *program_malloc;
    __typeof__(aligned_alloc) *program_aligned_alloc;
    __typeof__(realloc) *program_realloc;
    __typeof__(free) *program_free;

    const struct link_map *last_initial_module;
    enum ring_obstacle obstacle;
    atomic_bool resolved;
};

extern __attribute__((visibility("hidden"))) struct next_definitions next;

/* Fills `next`, `operators` and `code_ranges`. */
bool next_resolve(void);

/* Before glibc 2.34 the thread functions in `next` are NULL, unless the program needs libpthread
 * from its start. This fills them in if it has been loaded since, and returns whether it has. */
bool next_find_thread_library(void);

/* Every hook calls this, or something that does, before it uses `next`. False if the loader is
 * still relocating: then the hook may forward the call, but must keep to relocation.h. */
static inline bool next_ensure_resolved(void)
{
    return __builtin_expect(atomic_load_explicit(&next.resolved, memory_order_acquire), 1) ||
           next_resolve();
}

struct hooked_function {
    const char *name;
    const void *definition, *hook; /* either may be NULL */
    bool is_old, is_for_heap, is_for_mappings;
};

/* Describes each function in `next`, by an index from 0. False past the last. */
bool next_function_at(size_t index, struct hooked_function *function);

/* Whether the module that has the next malloc also defines this name. */
bool malloc_is_from(const char *mark);
