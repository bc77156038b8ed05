#include "preload/calls/heap_call.h"

#include "preload/loader/unhooked.h"
#include "preload/state/patching.h"

/* A free's stack is worth a walk only if the call was slow: some microseconds on any clock. */
enum { SLOW_FREE_TICKS = 2000 };

/* An allocator's operator new may throw, and the exception outlives the call. */
static bool allocates_exception(uintptr_t caller)
{
    const struct link_map *module = module_at((const void *)caller);
    struct symbol_table table = module ? symbol_table_of(module) : (struct symbol_table){0};
    const ElfW(Sym) *symbol = symbol_table_entry(&table, "__cxa_allocate_exception");
    return symbol && caller - (table.bias + symbol->st_value) < symbol->st_size;
}

bool heap_call_is_programs_slowly(uintptr_t caller)
{
    if (this_thread.muted || (in_patched_function && !allocates_exception(caller)))
        return false;
    if (!process_ensure_started())
        return process_is_starting();
    if (next.obstacle == RING_SANITIZER)
        return false;
    /* Any other call that arrives while the allocator runs comes from a signal handler. */
    return !this_thread.allocator_depth || !code_serves_heap_calls(caller);
}

/* What a call needs written in a mode that follows only samples. 0 if nothing. */
static enum ring_record_kind kind_for_samples(bool acquires, bool releases)
{
    /* Until the process has been in `sampled`, no reader follows its samples. */
    releases = releases && process->ring.header->modes_used & 1U << MODE_SAMPLED;
    if (acquires)
        return releases ? RING_REALLOC : RING_ALLOC;
    return releases ? RING_FREE : 0;
}

static bool add_sample(struct lane *lane, const struct ring_heap_record *record, unsigned level)
{
    const struct sampled_block block = {
        .address = (const void *)record->address,
        .size = record->size,
        .call = record->call,
        .level = level,
        .stack = record->stack,
        .row = ledger_add_sample(record->stack.stored, record->call, level, record->size),
    };
    if (sample_add(lane, &block))
        return true;
    ledger_remove_sample(block.row, level, record->size);
    return false;
}

static void retire_sample(ring_ref slot)
{
    const struct ring_sample *sample = sample_at(slot);
    ledger_remove_sample(sample->row, sample->level, sample->size);
    sample_retire(slot);
}

/* Returns the level at which the acquired block is now a sample, or 0. */
static unsigned take_sample(struct lane *lane, enum trace_mode mode,
                            struct ring_heap_record *record, const struct walk_origin *origin)
{
    bool reached =
        record->kind != RING_FREE && mode != MODE_PAUSED && !fast_path_passes(record->size);
    unsigned level = reached ? fast_path_reach_sample(lane, record->size) : 0;
    if (mode == MODE_COUNTERS)
        level = 0;
    if (origin && (level || mode_has_every_stack(mode)))
        record->stack = walk_stack(lane, origin, level != 0);
    return level && add_sample(lane, record, level) ? level : 0;
}

/* A block that a call releases, as it was known before. */
struct release {
    struct entry entry;
    bool was_sample;
};

/* Any call in any mode. Returns whether it wrote the release, if there was one. */
static bool write_slowly(struct lane *lane, enum trace_mode mode, struct ring_heap_record record,
                         const struct walk_origin *origin, struct release release)
{
    if (record.kind != RING_FREE)
        ledger_expect((const void *)record.address);
    ledger_expect_entry(release.entry);
    unsigned level = take_sample(lane, mode, &record, origin);
    if (level && mode != MODE_HEAP)
        ring_lane_write(&lane->writer, &(struct ring_general_record){
                                           .kind = RING_SAMPLE, .words = {record.address, level}});
    if (mode == MODE_EVENTS || (!level && !mode_sees_every_call(mode)))
        record.stack = (struct ring_stack){0};
    if (mode_sees_every_call(mode)) {
        if (record.kind == RING_REALLOC)
            ledger_begin_resize(&lane->account, release.entry, record.size);
        record_seen_call(lane, mode, &record, release.entry);
        if (record.kind == RING_REALLOC)
            ledger_end_resize(&lane->account);
        return mode != MODE_HEAP && record.kind != RING_ALLOC;
    }

    if (mode != MODE_PAUSED)
        ring_count_heap_call(&lane->writer.row->totals, record.kind, record.size);
    if (record.kind == RING_REALLOC && !level)
        record.address = record.old_address;
    record.kind = kind_for_samples(level != 0, release.was_sample);
    record.uncounted = true;
    if (record.kind)
        ring_lane_write_heap(&lane->writer, &record);
    return record.kind == RING_FREE || record.kind == RING_REALLOC;
}

void record_allocation(const struct heap_call *call, void *block, size_t size, uint64_t duration)
{
    struct ring_heap_record record = {
        .kind = RING_ALLOC,
        .call = call->call,
        .address = (uintptr_t)block,
        .size = size,
        .duration = duration,
    };
    this_thread.last_recorded = block;
    struct lane *lane = lane_enter();
    if (__builtin_expect(!lane, 0)) {
        count_laneless_heap_call(&record, (struct entry){0});
        return;
    }
    write_slowly(lane, current_mode(lane), record, &call->origin, (struct release){0});
    lane_leave(lane);
}

void note_loaders_allocation(void *block, size_t count, size_t unit)
{
    struct lane *lane = lane_enter();
    modules_loader_allocated(block, count, unit, lane != NULL);
    if (lane)
        lane_leave(lane);
    if (process->state == PROCESS_TRACED)
        unhooked_note_in(&process->ring);
}

static void note_loaders_free(void *block)
{
    modules_loader_frees(block);
    for (ring_ref module; (module = modules_forget(block));)
        thread_record(&(struct ring_general_record){.kind = RING_MODULE_UNLOAD, .words = {module}},
                      NULL);
}

/* Returns the block's sample, if it has one. */
static ring_ref stop_watching(const struct heap_call *call, void *block)
{
    if (range_contains(&code_ranges.loader, call->caller))
        note_loaders_free(block);
    return sample_detach(block);
}

void record_free(const struct heap_call *call, void *block)
{
    const struct ring_heap_record record = {
        .kind = RING_FREE,
        .call = call->call,
        .address = (uintptr_t)block,
        .duration = RING_NOT_TIMED,
    };
    ring_ref sample =
        __builtin_expect(block_may_be_watched(block), 0) ? stop_watching(call, block) : 0;
    /* A reader that has seen the free must not find the sample. */
    if (sample)
        retire_sample(sample);

    struct lane *lane = lane_enter();
    struct release release = {take_entry(block), sample != 0};
    if (__builtin_expect(!lane, 0)) {
        count_laneless_heap_call(&record, release.entry);
        return;
    }
    enum trace_mode mode = current_mode(lane);
    bool has_stack =
        mode == MODE_FULL &&
        (settings.free_stacks || ledger_suspects_free(&lane->account, block, release.entry));
    write_slowly(lane, mode, record, has_stack ? &call->origin : NULL, release);
    lane_leave(lane);
}

static bool announces_release(const struct heap_call *call)
{
    return mode_has_every_call(call->mode) || (call->sample && call->mode != MODE_HEAP);
}

/* If the allocator aborts, no outcome follows. So a suspect call gives its stack beforehand. */
static void announce_release(const struct heap_call *call, void *old_block)
{
    struct lane *lane = call->lane;
    if (call->mode == MODE_FULL && ledger_suspects_free(&lane->account, old_block, call->entry))
        ring_lane_write(&lane->writer, &(struct ring_general_record){
                                           .kind = RING_MAY_RELEASE,
                                           .words = {(uintptr_t)old_block, call->call},
                                           .stack = walk_stack(lane, &call->origin, false),
                                       });
    else
        ring_lane_write_may_release(&lane->writer, (uintptr_t)old_block);
}

void resize_begin(struct heap_call *call, void *old_block)
{
    if (heap_call_is_early(call)) {
        early_calls_begin_resize();
        return;
    }
    call->recorded = heap_call_is_programs(call);
    if (call->recorded && old_block) {
        call->sample = block_may_be_watched(old_block) ? stop_watching(call, old_block) : 0;
        call->lane = lane_enter();
        this_thread.is_resizing = true;
        /* A reader that stops the thread must see that before it misses the block. */
        atomic_signal_fence(memory_order_seq_cst);
        call->entry = take_entry(old_block);
    }
    if (call->lane) {
        call->mode = current_mode(call->lane);
        if (announces_release(call))
            announce_release(call, old_block);
    }
    enter_allocator(call);
    start_timing(call);
}

/* Returns whether it wrote the release. */
static bool record_outcome(const struct heap_call *call, void *old_block, void *block, size_t size,
                           uint64_t duration)
{
    const struct ring_heap_record record = {
        .kind = block ? RING_REALLOC : RING_FREE,
        .call = call->call,
        .address = (uintptr_t)(block ? block : old_block),
        .old_address = (uintptr_t)old_block,
        .size = size,
        .duration = duration,
    };
    if (call->sample)
        retire_sample(call->sample);
    if (!call->lane) {
        count_laneless_heap_call(&record, call->entry);
        return false;
    }
    bool has_stack =
        block || settings.free_stacks || (duration != RING_NOT_TIMED && duration > SLOW_FREE_TICKS);
    return write_slowly(call->lane, call->mode, record, has_stack ? &call->origin : NULL,
                        (struct release){call->entry, call->sample != 0});
}

void *resize_end(struct heap_call *call, void *old_block, void *block, size_t size)
{
    if (!old_block)
        return acquire_end(call, block, size);

    bool failed = !block && size;
    if (call->is_early)
        return failed ? NULL : early_calls_add(call->call, old_block, block, size);

    uint64_t duration = stop_timing(call);
    leave_allocator(call);
    if (failed && call->sample && !sample_put_back(call->sample, old_block))
        retire_sample(call->sample);
    if (failed)
        ledger_put_back(old_block, call->entry);
    bool released =
        call->recorded && !failed && record_outcome(call, old_block, block, size, duration);
    if (call->lane) {
        if (!released && announces_release(call))
            ring_lane_write(&call->lane->writer, &(struct ring_general_record){.kind = RING_KEPT});
        lane_leave(call->lane);
    }
    if (call->recorded)
        this_thread.is_resizing = false;
    heap_call_returns();
    return block;
}
