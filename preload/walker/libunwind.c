#include "preload/walker/libunwind.h"

#include <errno.h>

#include "preload/walker/host.h"

/* The walker's frames and its host's come before the origin. */
enum { MAX_OWN_FRAMES = 24 };

static backtrace_function *unw_backtrace;

/* libunwind's first use in a thread allocates, and it cannot be entered again from there. */
static __thread volatile bool is_walking;

void libunwind_use(backtrace_function *function)
{
    unw_backtrace = function;
}

static int address_capacity(uint32_t depth_limit)
{
    return (int)depth_limit + MAX_OWN_FRAMES + 1;
}

size_t libunwind_scratch_size(uint32_t depth_limit)
{
    return (size_t)address_capacity(depth_limit) * sizeof(void *);
}

/* Fills `addresses` and returns where the origin is in it; `end` is set to their end. */
static void **backtrace_from(uintptr_t origin_pc, void **addresses, int capacity, void ***end)
{
    int program_errno = errno;
    *end = addresses;
    if (!is_walking) {
        is_walking = true;
        *end += unw_backtrace(addresses, capacity);
        is_walking = false;
    }
    errno = program_errno;
    for (void **address = addresses; address < *end; address++)
        if (port_code_address((uintptr_t)*address) == origin_pc)
            return address;
    addresses[0] = (void *)origin_pc;
    *end = addresses + 1;
    return addresses;
}

static void reverse(uint32_t *ids, uint32_t count)
{
    for (uint32_t i = 0; i < count / 2; i++) {
        uint32_t id = ids[i];
        ids[i] = ids[count - 1 - i];
        ids[count - 1 - i] = id;
    }
}

uint32_t libunwind_walk(struct unwinder *unwinder, uintptr_t origin_pc, uint32_t depth_limit,
                        void **scratch, uint32_t *ids)
{
    void **end;
    void **address = backtrace_from(origin_pc, scratch, address_capacity(depth_limit), &end);
    enum rule_kind kind = RULE_GENERAL;
    uint32_t count = 0;
    for (; address < end && *address && kind != RULE_OUTERMOST; address++) {
        if (count == depth_limit) {
            ids[count++] = WALKER_ID_CUT;
            break;
        }
        uintptr_t pc = port_code_address((uintptr_t)*address);
        union site site = kind == RULE_SIGNAL ? sites_interrupted(pc) : sites_get(unwinder, pc);
        ids[count++] = site.id;
        kind = site.rule.kind;
    }
    if (count <= depth_limit && (kind == RULE_NO_UNWIND || kind == RULE_NO_MODULE))
        ids[count++] = WALKER_ID_NO_UNWIND;
    reverse(ids, count);
    return count;
}
