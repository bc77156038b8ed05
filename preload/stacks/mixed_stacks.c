#include "preload/stacks/mixed_stacks.h"

#include "preload/stacks/perf_map.h"
#include "preload/stacks/python/frames.h"
#include "preload/stacks/readable.h"
#include "preload/stacks/stored_stacks.h"
#include "preload/state/process.h"
#include "preload/state/settings.h"
#include "preload/system/memory.h"
#include "preload/walker/chain.h"
#include "ringbuf/format/stored_stack.h"
#include "ringbuf/write/tables.h"

enum { MIXTURE_BITS = 11 };

/* What a native stack and a Python stack came to, by a hash of the two. */
struct mixture {
    uint64_t hash;
    ring_ref stack_id;
};

struct mixer {
    struct python_reader *reader;
    /* They take turns, so that the previous result stays intact. Each is filled from its end. */
    uint32_t *lists[2];
    bool turn;
    struct walked_stack previous;
    struct mixture mixtures[1 << MIXTURE_BITS];
};

/* The native frames, without their marker. */
struct native_stack {
    const struct frame *innermost; /* its callers are before it */
    uint32_t count, marker;
};

atomic_bool stacks_are_mixed;

static bool has_generated_frame(const struct walked_stack *stack)
{
    for (uint32_t i = stack->depth; i-- > 0;) {
        uint32_t id = stack->ids[i];
        if (id >= FRAME_KIND_COUNT &&
            ((const struct ring_frame *)ring_table_at(&process->ring, id))->kind == FRAME_GENERATED)
            return true;
    }
    return false;
}

static uint32_t list_size(void)
{
    return settings.depth + 1;
}

static struct mixer *create_mixer(void)
{
    size_t ids = list_size() + ID_PADDING;
    struct python_reader *reader = python_reader_create(settings.depth);
    struct mixer *mixer =
        reader ? private_memory(sizeof *mixer + 2 * ids * sizeof(uint32_t)) : NULL;
    if (mixer) {
        mixer->reader = reader;
        mixer->lists[0] = (uint32_t *)(mixer + 1);
        mixer->lists[1] = mixer->lists[0] + ids;
    }
    return mixer;
}

static const struct frame *frame_at(const struct native_stack *native, uint32_t from_innermost)
{
    return native->innermost - from_innermost;
}

static struct native_stack locate(struct lane *lane, const struct walk_origin *origin,
                                  struct walked_stack *stack)
{
    struct native_stack native = {0};
    *stack = walker_walk_frames(lane->walker, origin, &native.innermost);
    bool has_marker =
        stack->depth && (stack->ids[0] == FRAME_CUT || stack->ids[0] == FRAME_NO_UNWIND);
    native.marker = has_marker ? stack->ids[0] : 0;
    native.count = native.innermost ? stack->depth - has_marker : 0;
    return native;
}

static bool is_interrupted(const struct native_stack *native)
{
    for (uint32_t i = 0; i < native->count; i++)
        if (frame_at(native, i)->site.rule.kind == RULE_SIGNAL)
            return true;
    return false;
}

static bool is_in(const struct address_range *code, const struct frame *frame)
{
    return range_contains(code, port_code_address(frame->pc) - 1);
}

static bool evaluates_python(const struct native_stack *native,
                             const struct python_interpreter *interpreter)
{
    for (uint32_t i = 0; i < native->count; i++)
        if (is_in(&interpreter->evaluation_function, frame_at(native, i)))
            return true;
    return false;
}

/* A list that grows outwards, and keeps its first place for a marker. */
struct merging {
    uint32_t *start, *at;
    bool is_cut;
    const struct python_stack *python;
    uint32_t runs_done, ids_done;
};

static void add_id(struct merging *merging, uint32_t id)
{
    if (merging->at > merging->start + 1)
        *--merging->at = id;
    else
        merging->is_cut = true;
}

static void add_run(struct merging *merging)
{
    const struct python_stack *python = merging->python;
    for (uint32_t end = python->runs[merging->runs_done++].end; merging->ids_done < end;)
        add_id(merging, python->ids[merging->ids_done++]);
    merging->is_cut |= python->marker == FRAME_CUT && merging->runs_done == python->run_count;
}

/* Adds the runs that a frame of the interpreter's evaluates, or that are within it. Returns whether
 * one stands for the frame. Compilers split the evaluation function, and only its main part has a
 * name, so its frames are known by the anchors in them. */
static bool add_runs_up_to(struct merging *merging, const struct frame *frame, uintptr_t callers_sp,
                           const struct python_interpreter *interpreter)
{
    const struct python_stack *python = merging->python;
    while (merging->runs_done < python->run_count) {
        uintptr_t anchor = python->runs[merging->runs_done].anchor;
        if (anchor ? anchor >= callers_sp : !is_in(&interpreter->evaluation_function, frame))
            break;
        add_run(merging);
        if (!anchor || anchor >= frame->sp)
            return true;
    }
    return false;
}

static struct walked_stack merge(struct mixer *mixer, const struct native_stack *native,
                                 const struct python_interpreter *interpreter)
{
    const struct python_stack *python = &mixer->reader->stack;
    uint32_t *list = mixer->lists[mixer->turn ^= true];
    struct merging merging = {.start = list, .at = list + list_size(), .python = python};
    for (uint32_t i = 0; i < native->count && !merging.is_cut; i++) {
        const struct frame *frame = frame_at(native, i);
        if (i + 1 == native->count || !is_in(&interpreter->module, frame) ||
            !add_runs_up_to(&merging, frame, frame_at(native, i + 1)->sp, interpreter))
            add_id(&merging, frame->site.id);
    }
    /* The native walk ended early, as at generated code or at the start of a fiber. */
    while (native->marker != FRAME_CUT && merging.runs_done < python->run_count)
        add_run(&merging);

    uint32_t marker = native->marker ? native->marker : python->marker;
    if (merging.is_cut || marker)
        *--merging.at = merging.is_cut ? FRAME_CUT : marker;

    struct walked_stack stack = {.ids = merging.at,
                                 .depth = (uint32_t)(list + list_size() - merging.at)};
    uint32_t shorter = stack.depth < mixer->previous.depth ? stack.depth : mixer->previous.depth;
    stack.kept = ids_common_prefix(stack.ids, mixer->previous.ids, shorter);
    return mixer->previous = stack;
}

/* The next stack to be stored does not follow on the last, whatever its count of kept frames. */
static void break_sequence(struct lane *lane)
{
    lane->hashes.last = 0;
    if (lane->mixer)
        lane->mixer->previous.depth = 0;
}

static struct mixture *mixture_for(struct mixer *mixer, ring_ref native_id, uint64_t *hash)
{
    *hash = ring_mix(ring_mix(0, native_id), mixer->reader->stack.hash);
    return &mixer->mixtures[*hash >> (64 - MIXTURE_BITS)];
}

/* With a `native_id`, the Python frames have been read. Such a stack has no signal frame. */
static __attribute__((noinline)) struct walked_stack
mix_anew(struct lane *lane, const struct walk_origin *origin, ring_ref native_id,
         const struct python_interpreter *interpreter)
{
    struct mixer *mixer = lane->mixer;
    struct walked_stack stack;
    struct native_stack native = locate(lane, origin, &stack);
    if (!native.count) {
        break_sequence(lane);
        return stack;
    }
    /* A signal may have come within a change to the frames, while a pointer is left from before. */
    if (is_interrupted(&native))
        readable_forget_all();
    if (!native_id)
        python_read_frames(mixer->reader, interpreter);
    if (!mixer->reader->stack.count && evaluates_python(&native, interpreter))
        python_search_frames(mixer->reader, interpreter);

    stack = merge(mixer, &native, interpreter);
    stack.stack_id = store_walked_stack(&lane->hashes, &stack);
    uint64_t hash;
    if (native_id && stack.stack_id) {
        struct mixture *mixture = mixture_for(mixer, native_id, &hash);
        *mixture = (struct mixture){hash, stack.stack_id};
    }
    return stack;
}

struct walked_stack walk_mixed_stack(struct lane *lane, const struct walk_origin *origin,
                                     bool needs_ids)
{
    struct walked_stack stack = walker_walk(lane->walker, origin);
    const struct python_interpreter *interpreter = python;
    bool walked_again = perf_map_is_followed && has_generated_frame(&stack) && perf_map_catch_up();
    if (walked_again)
        stack = walker_walk(lane->walker, origin);
    if (walked_again || (lane->mixer && !interpreter))
        break_sequence(lane);
    if (!interpreter || (!lane->mixer && !(lane->mixer = create_mixer())))
        return stack;

    if (stack.stack_id) {
        python_read_frames(lane->mixer->reader, interpreter);
        uint64_t hash;
        const struct mixture *mixture = mixture_for(lane->mixer, stack.stack_id, &hash);
        if (mixture->hash == hash && !needs_ids)
            return (struct walked_stack){
                .ids = stack.ids, .depth = stack.depth, .stack_id = mixture->stack_id};
    }
    return mix_anew(lane, origin, stack.stack_id, interpreter);
}
