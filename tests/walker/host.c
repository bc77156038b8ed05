#include "tests/walker/host.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MAX_IDS = 1 << 20, MAX_STORED_IDS = 1 << 20, MEMORY_SIZE = 256 << 20, ALIGNMENT = 64 };

static uintptr_t addresses[MAX_IDS];
static uint8_t kinds[MAX_IDS];
static _Atomic uint32_t id_count = FRAME_KIND_COUNT;

static uint32_t stored_ids[MAX_STORED_IDS];
static _Atomic uint32_t stored_ids_used = 1;

static _Alignas(ALIGNMENT) char memory[MEMORY_SIZE];
static atomic_size_t memory_used;
static bool memory_is_refused;

bool walker_host_find_object(uintptr_t address, struct dl_find_object *found)
{
    return _dl_find_object((void *)address, found) == 0;
}

bool walker_host_keeps_frame_pointers(uintptr_t pc)
{
    struct dl_find_object found;
    return !walker_host_find_object(pc, &found);
}

uint32_t walker_host_frame_id(uintptr_t address, enum frame_kind kind)
{
    uint32_t id = id_count++;
    if (id >= MAX_IDS)
        abort();
    addresses[id] = address;
    kinds[id] = kind;
    return id;
}

void *walker_host_memory(size_t size)
{
    if (memory_is_refused)
        return NULL;
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    size_t offset = atomic_fetch_add(&memory_used, size);
    return offset + size <= MEMORY_SIZE ? memory + offset : NULL;
}

uint32_t walker_host_stack_id(const uint32_t *ids, uint32_t depth)
{
    uint32_t id = atomic_fetch_add(&stored_ids_used, depth);
    if (id > MAX_STORED_IDS - depth) {
        stored_ids_used = MAX_STORED_IDS;
        return 0;
    }
    for (uint32_t i = 0; i < depth; i++)
        stored_ids[id + i] = ids[i];
    return id;
}

const uint32_t *host_rebuild_stack(struct previous_stack *previous,
                                   const struct walked_stack *stack)
{
    if (stack->stack_id)
        return &stored_ids[stack->stack_id];
    if (stack->kept > previous->depth || stack->kept > stack->depth)
        return NULL;
    for (uint32_t i = stack->kept; i < stack->depth; i++)
        previous->ids[i] = stack->ids[i];
    previous->depth = stack->depth;
    return previous->ids;
}

uintptr_t host_address_of(uint32_t id)
{
    return addresses[id];
}

enum frame_kind host_kind_of(uint32_t id)
{
    return id < FRAME_KIND_COUNT ? id : kinds[id];
}

uint32_t host_id_count(void)
{
    return id_count - FRAME_KIND_COUNT;
}

size_t host_memory_used(void)
{
    return memory_used;
}

void host_refuse_memory(bool refuse)
{
    memory_is_refused = refuse;
}
