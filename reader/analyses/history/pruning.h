/* Replaces a huge call tree by a small one that gives the same page, so that a second reading costs
 * memory only for what a page can show.
 *
 * The stacks that matter most stay as they are. Each other one keeps its innermost frames, which
 * decide its site, and its place in the tree of functions as far down as a stack that stays goes.
 * Those that agree in both become one: a blend. So every site and every frame that is drawn has its
 * exact amount. */
#pragma once

#include "reader/analyses/code/folding.h"
#include "reader/analyses/site_table.h"

/* Becomes a consumer of the first reading. Free it after that, to make room for the second. */
struct stack_survey *stack_survey_new(struct stream *stream);
void stack_survey_free(struct stack_survey *survey);

/* Its stack has only its innermost frames, under a marker if it had more. */
struct blend {
    uint32_t anchor;      /* a stack of the same functions as its outer part */
    uint32_t cut_anchor;  /* the same with a marker innermost, so that nothing of it is folded */
    uint32_t lines_below; /* that part; at most one more than its own stack has */
};

struct pruning {
    struct folding *folding;  /* it has learnt the wrappers from the whole tree */
    uint32_t *new_stacks;     /* by old stack; NO_STACK for one that no step has named */
    struct site_table blends; /* struct blend */
};

/* Replaces the trace's call tree, so its source must have been closed. NULL, with nothing changed,
 * if the tree is small already. */
struct pruning *prune_stacks(struct owner *owner, struct trace *trace, struct symbols *symbols,
                             const struct fold_settings *settings, struct stack_survey *survey);

/* NULL if the stack is whole, or `pruning` is NULL. */
static inline const struct blend *pruning_find(const struct pruning *pruning, uint32_t stack)
{
    return pruning ? site_table_find(&pruning->blends, stack) : NULL;
}
