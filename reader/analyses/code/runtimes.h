/* What is known, by name, of the languages' runtimes and of common allocator wrappers. */
#pragma once

#include "reader/analyses/code/codes.h"

/* In libc, the loader, or a library like them. */
bool code_is_in_system_library(const struct code *code);

bool code_starts_program_or_thread(const struct code *code);
bool code_is_lambda(const struct code *code);

/* The same, or a part of a language's standard library that was compiled into the program. */
bool code_is_standard(const struct code *code);

/* Named code that the user can be expected to have written: not a library's, be it standard,
 * installed, included from /usr/include, or without sources. */
bool code_is_users(const struct code *code);

/* As `operator new`, `strdup` and `xmalloc`: it only hands its caller the memory asked for. */
bool code_is_known_allocator(const struct code *code);

/* Without libc's debug symbols, `setenv` leaves no name in a stack. It shows by what it does: libc
 * builds search trees only of what it keeps. Returns the function that does so here, or NULL. */
const struct code *unnamed_keeper_in_stack(struct codes *codes, uint32_t stack);

/* A runtime allocates some blocks for itself, like a stdio buffer, and the program has no way to
 * free them. What it hands to the program, as `strdup` and `fopen` do, is not its own. */
enum runtime_claim {
    CLAIM_NONE,
    CLAIM_ALWAYS,
    /* These look the same whether the runtime keeps them or the program has lost them. */
    CLAIM_LOCALE,       /* part of a std::locale, which may be the global one or a stream's */
    CLAIM_LOCALE_CACHE, /* filled at its first use, and freed with it */
    CLAIM_THREAD,       /* OpenMP's, unless a task's last call was to the allocator */
};

struct claim {
    enum runtime_claim kind;
    uint32_t call;  /* a stack that all the parts of one object share */
    unsigned depth; /* beneath that. The object itself has the least */
};

static inline bool claim_is_bounded(struct claim claim)
{
    return claim.kind != CLAIM_NONE && claim.kind != CLAIM_ALWAYS;
}

/* `keepers` is a set of the functions above. */
struct claim runtime_claim_on_stack(struct codes *codes, GHashTable *keepers, uint32_t stack);
