/* Why a program ignores LD_PRELOAD. */
#pragma once

#include <stdbool.h>

/* Looks at the file, or at its interpreter if it is a script. Returns a static string that
 * completes "was not traced: ", or NULL if the file shows no cause. */
const char *untraceable_reason(const char *path);

/* The real path of a program that was not traced, if no other can have run unseen behind it: it has
 * no means to start one, or is static and hands on the LD_PRELOAD that it was given. Else NULL.
 * The caller frees it. */
char *only_untraced_executable(const char *path, bool was_given_preload);

/* Whether the executable's symbols show jemalloc, mimalloc or tcmalloc in it. Each file is read
 * once. */
bool has_linked_allocator(const char *path);

/* Whether it is a Go program that loads libraries. */
bool is_cgo_program(const char *path);

/* Whether it is one that has no code to start other programs. */
bool is_go_without_exec(const char *path);

enum private_allocator {
    PRIVATE_ALLOCATOR_UNKNOWN,
    PRIVATE_ALLOCATOR_NONE,
    PRIVATE_ALLOCATOR_FOUND
};

/* The same for a library, unless it is no more than that allocator, and so is hooked. It is opened
 * once, since a path through /proc ends with its process. Unknown if that fails. */
enum private_allocator private_allocator_in(const char *path);
bool is_named_as_allocator(const char *path);
