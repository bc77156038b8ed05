/* Gives an instruction of a code object the frame id of its function, file and line.
 *
 * Code objects come and go unseen, and a new one often gets the address of the last, as do its name
 * and its line table. So a remembered id is used only while a hash of all that went into it holds,
 * unless the code object is a block of malloc's, whose end would be seen. */
#pragma once

#include "preload/stacks/python/layouts.h"
#include "preload/stacks/readable.h"

enum { PYTHON_CODE_BITS = 10 };

#define PYTHON_HASH_KEY UINT64_C(0x9e3779b97f4a7c15)

/* The objects that a code object refers to, and how many bytes of each count. */
struct python_parts {
    uintptr_t name, file, lines;
    uint16_t name_size, file_size;
    uint32_t lines_size;
};

struct python_instruction {
    _Alignas(64) uintptr_t code;
    int32_t index;
    uint32_t frame_id;
    uint64_t checked_walk; /* the last in which all this was found to hold */
    uint64_t hash;         /* with the version as its lower half, if the code has one */
    struct python_parts parts;
};

_Static_assert(sizeof(struct python_instruction) == 64, "a walk reads one cache line of each");

/* Holds without a look at the code object, for as long as the epoch does. */
struct python_lasting_id {
    uintptr_t code;
    int32_t position;  /* the lower half of what the frame has for its instruction */
    uint32_t frame_id; /* 0 if the code's end would go unseen */
};

/* One lane's, and zeroed at first. */
struct python_code_cache {
    uint64_t walk;
    uint64_t epoch, first_walk_of_epoch; /* see readable_epoch */
    uint32_t lasting_count;
    uint16_t lasting_places[1 << PYTHON_CODE_BITS]; /* those in use, so that they clear quickly */
    struct python_lasting_id lasting[1 << PYTHON_CODE_BITS];
    struct python_instruction instructions[1 << PYTHON_CODE_BITS];
};

/* The ledger defines this. If true, readable_epoch changes before the block is freed. */
bool python_host_watch_block(uintptr_t address);

/* No code of the thread's own frames is freed within a walk, so each is checked once. */
static inline void python_begin_walk(struct python_code_cache *cache)
{
    uint64_t epoch = atomic_load_explicit(&readable_epoch, memory_order_relaxed);
    cache->walk++;
    if (cache->epoch != epoch) {
        cache->epoch = epoch;
        cache->first_walk_of_epoch = cache->walk;
        while (cache->lasting_count)
            cache->lasting[cache->lasting_places[--cache->lasting_count]].code = 0;
    }
}

/* The place for such an id, which may hold another. */
static inline struct python_lasting_id *python_lasting_place(struct python_code_cache *cache,
                                                             uintptr_t code, int32_t position)
{
    return &cache
                ->lasting[(code + (uint32_t)position) * PYTHON_HASH_KEY >> (64 - PYTHON_CODE_BITS)];
}

/* `id` has just been found to hold. */
void python_keep_id(struct python_code_cache *cache, struct python_lasting_id id);

static inline bool python_is_instruction(const struct python_instruction *known, uintptr_t code,
                                         int32_t index)
{
    return known->code == code && known->index == index;
}

static inline uint32_t python_code_version(const struct python_layout *layout, uintptr_t code)
{
    return layout->code_version ? (uint32_t)python_int(code, layout->code_version) : 0;
}

/* For python_frame_id(): makes `known` that of this instruction, if it is not already. */
uint32_t python_check_frame_id(const struct python_code_cache *cache,
                               struct python_instruction *known, const struct python_layout *layout,
                               uintptr_t code, int32_t index);

/* `code` is a readable code object, but what it points to may be anything. FRAME_UNKNOWN if that is
 * not readable, or the ring has no room. */
__attribute__((always_inline)) static inline uint32_t
python_frame_id(struct python_code_cache *cache, const struct python_layout *layout, uintptr_t code,
                int32_t index)
{
    uint64_t key = code + 2 * (uint64_t)index;
    size_t place = key * PYTHON_HASH_KEY >> (64 - PYTHON_CODE_BITS);
    struct python_instruction *known = &cache->instructions[place];
    /* Each has two places, or two busy ones that collide would be learnt anew in every walk. */
    if (__builtin_expect(!python_is_instruction(known, code, index), 0)) {
        struct python_instruction *other = &cache->instructions[place ^ 1];
        if (python_is_instruction(other, code, index) || other->checked_walk < known->checked_walk)
            known = other;
    } else if (!layout->code_version && known->checked_walk == cache->walk) {
        return known->frame_id;
    }
    /* Versions start over in a new interpreter, but the end of the old one has changed the epoch.
     */
    uint32_t version = python_code_version(layout, code);
    if (version && version == (uint32_t)known->hash && python_is_instruction(known, code, index) &&
        known->checked_walk >= cache->first_walk_of_epoch) {
        known->checked_walk = cache->walk;
        return known->frame_id;
    }
    return python_check_frame_id(cache, known, layout, code, index);
}
