#include "preload/walker/chain.h"

#include "preload/walker/frame_pointers.h"
#include "ringbuf/system/invariant.h"

enum { WORD = sizeof(uintptr_t), FIRST_CAPACITY = 24, MAX_CHECKS_PER_FRAME = 3 };

/* The outcome of walking the frames that have changed. */
struct walk {
    uint32_t fresh_count;
    uint32_t kept_count;
    enum chain_end end;
    bool end_may_change; /* the end is not a property of the outermost frame's address */
};

/* A chain holds this many frames beyond the limit, give or take as many again, so that a deep
 * recursion can go up and down a little without being walked anew. */
static uint32_t slack(const struct chain *chain)
{
    return chain->depth_limit / 8 + 8;
}

static uint32_t largest_capacity(const struct chain *chain)
{
    return chain->depth_limit + 2 * slack(chain);
}

/* Gives the chain new arrays, and so forgets its frames. The old ones cannot be freed, which is why
 * capacities triple. */
static bool allocate(struct chain *chain, uint32_t capacity)
{
    if (capacity > largest_capacity(chain))
        capacity = largest_capacity(chain);
    size_t entries = capacity + 1;
    size_t check_count = MAX_CHECKS_PER_FRAME * entries;
    struct frame *frames =
        walker_host_memory(2 * entries * sizeof *frames + check_count * sizeof(struct check) +
                           (entries + ID_PADDING) * sizeof(uint32_t));
    if (!frames)
        return false;
    chain->frames = frames;
    chain->fresh = frames + entries;
    chain->checks = (struct check *)(chain->fresh + entries);
    chain->ids = (uint32_t *)(chain->checks + check_count);
    chain->capacity = capacity;
    chain->count = 0;
    chain->frames[0].sp = UINTPTR_MAX;
    chain->checks[0] = check_that_fails();
    return true;
}

bool chain_init(struct chain *chain, uint32_t depth_limit)
{
    chain->depth_limit = depth_limit;
    return allocate(chain, FIRST_CAPACITY);
}

/* As first_failing_check(), for slots in memory that may have been unmapped since. */
static __attribute__((noinline)) const struct check *
first_failing_check_off_stack(const struct check *check, struct stack_memory *memory)
{
    uintptr_t word;
    while (check->slot != check_that_fails().slot &&
           stack_memory_read(memory, (uintptr_t)check->slot, &word) && word == check->expected)
        check--;
    return check;
}

/* Whether the callers of the remembered frame `*known` are unchanged. If not, moves `*known` out
 * to the first frame that may still be right. */
static inline bool callers_are_unchanged(const struct chain *chain, const struct frame **known,
                                         struct stack_memory *memory)
{
    const struct frame *frame = *known;
    const struct check *check = &chain->checks[frame->callers.last_check];
    check = frame->callers.off_stack ? first_failing_check_off_stack(check, memory)
                                     : first_failing_check(check);
    uint32_t failed = (uint32_t)(check - chain->checks);
    if (failed == 0)
        return true;
    while (frame->callers.last_check >= failed)
        frame--;
    *known = frame;
    return false;
}

/* Replaces the registers by the caller's. */
static inline bool follow_plain_rule(struct rule rule, struct stack_memory *memory,
                                     struct walk_origin *at)
{
    uintptr_t base = rule.kind == RULE_FROM_SP ? at->sp : at->fp;
    uintptr_t return_slot = base + (uintptr_t)rule.return_words * WORD;
    uintptr_t fp_slot = return_slot - (uintptr_t)rule.fp_words * WORD;
    uintptr_t saved_fp;
    if (fp_slot < at->sp || !stack_memory_read(memory, fp_slot, &saved_fp) ||
        !stack_memory_read(memory, return_slot, &at->pc))
        return false;
    at->fp = rule.fp_words ? saved_fp : at->fp;
    at->sp = return_slot + (uintptr_t)rule.top_words * WORD;
    return true;
}

static uintptr_t realigned_sp_slot(const struct frame *frame)
{
    return frame->fp - (uintptr_t)frame->site.rule.return_words * WORD;
}

static bool follow_realigned_rule(const struct frame *frame, struct stack_memory *memory,
                                  struct frame *caller)
{
    return stack_memory_read(memory, realigned_sp_slot(frame), &caller->sp) &&
           caller->sp > frame->sp && stack_memory_read(memory, frame->fp, &caller->fp) &&
           stack_memory_read(memory, caller->sp - (uintptr_t)frame->site.rule.top_words * WORD,
                             &caller->pc);
}

/* Frames that signals interrupted need the registers of the step before, so they are added here. */
static struct frame *follow_general_rule(struct frame *frame, const struct frame *full,
                                         struct unwinder *unwinder, struct walk *walk)
{
    unwinder_start(unwinder, port_code_address(frame->pc), frame->sp, frame->fp);
    for (;;) {
        enum step_result result = unwinder_step(unwinder);
        if (result != STEP_DONE) {
            walk->end = result == STEP_OUTERMOST ? CHAIN_COMPLETE : CHAIN_BROKEN;
            walk->end_may_change = true;
            frame[1].sp = 0;
            return frame + 1;
        }
        frame++;
        frame->pc = unwinder->pc;
        frame->sp = unwinder->registers.values[PORT_SP];
        frame->fp = unwinder->registers.values[PORT_FP];
        if (!unwinder->interrupted || frame == full)
            return frame;
        frame->site = sites_interrupted(frame->pc);
    }
}

/* Returns the next fresh frame, with its registers set. An SP of 0 means that the walk is over. */
static __attribute__((noinline)) struct frame *
follow_other_rule(struct frame *frame, bool has_callee, const struct frame *full,
                  struct unwinder *unwinder, struct walk *walk)
{
    enum rule_kind kind = frame->site.rule.kind;
    if (kind == RULE_GENERAL || kind == RULE_SIGNAL)
        return follow_general_rule(frame, full, unwinder, walk);
    if (kind == RULE_REALIGNED && follow_realigned_rule(frame, unwinder->memory, frame + 1))
        return frame + 1;
    bool has_frame_pointer = rule_follows_frame_pointer(frame->site.rule);
    struct walk_origin at = {frame->pc, frame->sp, frame->fp};
    if (has_frame_pointer && follow_frame_pointer(frame->site.rule, unwinder, &at)) {
        frame[1] = (struct frame){.pc = at.pc, .sp = at.sp, .fp = at.fp};
        return frame + 1;
    }
    /* A goroutine starts with a frame pointer of 0. */
    bool is_outermost =
        kind == RULE_OUTERMOST || (has_frame_pointer && kind == RULE_NO_UNWIND && !frame->fp &&
                                   has_callee && rule_follows_frame_pointer(frame[-1].site.rule));
    walk->end = is_outermost ? CHAIN_COMPLETE : CHAIN_BROKEN;
    walk->end_may_change = has_frame_pointer || (kind != RULE_OUTERMOST && kind != RULE_NO_UNWIND);
    frame[1].sp = 0;
    return frame + 1;
}

/* Walks until it meets a remembered frame whose callers are unchanged, or the stack's end. */
static inline void walk_fresh_frames(const struct chain *chain, struct unwinder *unwinder,
                                     struct walk_origin at, struct walk *walk)
{
    struct stack_memory *memory = unwinder->memory;
    uint32_t wanted = chain->depth_limit + slack(chain);
    const struct frame *full = chain->fresh + (wanted < chain->capacity ? wanted : chain->capacity);
    const struct frame *known = &chain->frames[chain->count];
    struct frame *frame = chain->fresh;

    *walk = (struct walk){.end = CHAIN_BROKEN, .end_may_change = true};
    while (at.sp != 0) {
        /* Entry 0 has the highest SP there is, so this ends. */
        while (known->sp < at.sp)
            known--;
        if (known->sp == at.sp && known->pc == at.pc &&
            (!known->callers.need_fp || known->fp == at.fp) && known != chain->frames &&
            callers_are_unchanged(chain, &known, memory)) {
            walk->kept_count = (uint32_t)(known - chain->frames);
            walk->end = chain->end;
            break;
        }
        uintptr_t pc = port_code_address(at.pc);
        if (pc == 0 || frame == full) {
            walk->end = pc == 0 ? CHAIN_COMPLETE : CHAIN_OPEN;
            walk->end_may_change = pc == 0;
            break;
        }
        union site site = sites_get(unwinder, pc);
        frame->pc = at.pc;
        frame->sp = at.sp;
        frame->fp = at.fp;
        frame->site = site;
        if (__builtin_expect(site.rule.kind == RULE_FROM_SP || site.rule.kind == RULE_FROM_FP, 1)) {
            frame++;
            if (!follow_plain_rule(site.rule, memory, &at))
                break;
        } else {
            frame = follow_other_rule(frame, frame != chain->fresh, full, unwinder, walk);
            at = (struct walk_origin){frame->pc, frame->sp, frame->fp};
        }
    }
    walk->fresh_count = (uint32_t)(frame - chain->fresh);
}

static inline void add_check(struct check *checks, struct callers *callers,
                             const struct stack_memory *memory, uintptr_t slot, uintptr_t expected)
{
    checks[++callers->last_check] = (struct check){(const uintptr_t *)slot, expected};
    callers->off_stack |= !stack_memory_is_known(memory, slot);
}

/* Adds the checks that lead from `frame` to its caller, the one to be made first coming last. */
static inline void link_to_caller(struct check *checks, struct callers *callers,
                                  const struct frame *frame, const struct frame *caller,
                                  const struct stack_memory *memory)
{
    struct rule rule = frame->site.rule;
    uintptr_t return_slot = caller->sp - (uintptr_t)rule.top_words * WORD;
    if (__builtin_expect(rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP, 1) ||
        rule_follows_frame_pointer(rule)) {
        add_check(checks, callers, memory, return_slot, caller->pc);
        if (callers->need_fp && rule.fp_words) {
            uintptr_t fp_slot = return_slot - (uintptr_t)rule.fp_words * WORD;
            add_check(checks, callers, memory, fp_slot, caller->fp);
            callers->need_fp = false;
        }
    } else if (rule.kind == RULE_REALIGNED) {
        add_check(checks, callers, memory, return_slot, caller->pc);
        if (callers->need_fp)
            add_check(checks, callers, memory, frame->fp, caller->fp);
        add_check(checks, callers, memory, realigned_sp_slot(frame), caller->sp);
    } else {
        /* Nobody has noted which words the general rule read. */
        checks[++callers->last_check] = check_that_fails();
    }
    callers->need_fp |= rule.kind != RULE_FROM_SP;
}

/* Puts the fresh frames on top of the kept ones, outermost first, each with its callers' checks. */
static inline void remember_fresh_frames(struct chain *chain, const struct walk *walk,
                                         const struct stack_memory *memory)
{
    struct frame *frames = chain->frames;
    uint32_t count = walk->kept_count;
    struct callers callers = frames[count].callers;
    for (const struct frame *fresh = chain->fresh + walk->fresh_count; fresh-- != chain->fresh;) {
        /* The outermost frame needs no check, unless its address alone does not make it so. */
        if (__builtin_expect(count > 0, 1))
            link_to_caller(chain->checks, &callers, fresh, &frames[count], memory);
        else if (walk->end_may_change || fresh->site.rule.kind == RULE_GENERAL)
            chain->checks[++callers.last_check] = check_that_fails();
        struct frame *frame = &frames[++count];
        frame->pc = fresh->pc;
        frame->sp = fresh->sp;
        frame->fp = fresh->fp;
        frame->site = fresh->site;
        frame->callers = callers;
        chain->ids[count] = fresh->site.id;
    }
    INVARIANT(count <= chain->capacity && callers.last_check <= MAX_CHECKS_PER_FRAME * count);
    chain->count = count;
    chain->end = walk->end;
}

/* Whether the walk has to be made again. If so, the chain has been emptied and perhaps enlarged. */
static inline bool must_start_over(struct chain *chain, const struct walk *walk)
{
    uint32_t count = walk->kept_count + walk->fresh_count;
    bool too_few = walk->end == CHAIN_OPEN && count <= chain->depth_limit;
    if (__builtin_expect(count <= chain->capacity && !too_few, 1))
        return false;
    if (walk->kept_count > 0) {
        chain_forget(chain);
        return true;
    }
    return allocate(chain, 3 * chain->capacity);
}

uint32_t chain_update(struct chain *chain, struct unwinder *unwinder,
                      const struct walk_origin *origin)
{
    struct walk walk;
    do
        walk_fresh_frames(chain, unwinder, *origin, &walk);
    while (must_start_over(chain, &walk));
    remember_fresh_frames(chain, &walk, unwinder->memory);
    return walk.kept_count;
}
