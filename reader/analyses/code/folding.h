/* Takes allocator wrappers off the inner end of stacks, so that each starts at the code that wanted
 * the memory, and libc's start-up frames off the outer end. */
#pragma once

#include "reader/analyses/code/codes.h"
#include "reader/analyses/code/flow.h"

struct fold_settings {
    bool disabled;
    char **functions; /* the user's wrappers, as for function_matches(); ends with NULL, or NULL */
};

enum fold_reason { NOT_FOLDED, FOLDED_KNOWN, FOLDED_NAMED, FOLDED_FOUND };

/* `codes` and the list in `settings` must outlast it. */
struct folding *folding_new(struct owner *owner, struct codes *codes,
                            const struct fold_settings *settings);

struct codes *folding_codes(const struct folding *folding);

/* Finds the program's own wrappers. Cheap to repeat: it looks again only once there are many more
 * stacks, and a wrapper stays one, but for the exceptions of the latest look. */
void folding_learn(struct folding *folding, const struct site_totals *totals);

/* The same from each stack's own flow, in an array by stack that it overwrites. */
void folding_learn_from_flows(struct folding *folding, struct flow *flows);

/* Takes the function for one that was found. */
void folding_add_wrapper(struct folding *folding, const struct code *function);

/* An exception is a line, or a function, that is shown although it is a wrapper's. */
void folding_add_exception(struct folding *folding, const struct code *code);
bool folding_has_exception(const struct folding *folding, const struct code *code);

/* Changes whenever stacks may fold differently than before. */
unsigned folding_version(const struct folding *folding);

enum fold_reason folding_reason(struct folding *folding, const struct code *code);

/* code_is_users(), remembered. */
bool folding_is_users(struct folding *folding, const struct code *code);

/* Whether that holds for any code of the stack. All stacks together take linear time. */
bool folding_stack_has_users(struct folding *folding, uint32_t stack);

/* A walk that starts after the wrappers. A stack that has nothing else is left whole. If `via` is
 * not NULL, it gets the outermost line that was folded, or NULL. */
struct code_walk folded_walk(struct folding *folding, uint32_t stack, const struct code **via);

/* That walk's first line: the call site. NULL for NO_STACK. */
static inline const struct code *folded_code(struct folding *folding, uint32_t stack)
{
    struct code_walk walk = folded_walk(folding, stack, NULL);
    return next_code(&walk);
}

/* Sets `path` to the folded stack's codes (struct code), innermost first. At GRAIN_MODULE, a run
 * of frames in one module is one entry. */
void folded_path(struct folding *folding, uint32_t stack, enum grain grain, GPtrArray *path);

/* A new array of the functions (struct code) that were taken off any stack so far, the most often
 * taken first. Of a standard library, only those that the program called are listed. */
GPtrArray *folding_list(const struct folding *folding);
