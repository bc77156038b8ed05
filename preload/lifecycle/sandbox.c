#include "preload/lifecycle/sandbox.h"

#include <sys/mman.h>

#include "preload/lifecycle/death_mark.h"
#include "preload/lifecycle/start.h"
#include "preload/state/settings.h"
#include "preload/system/memory.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/system/syscall.h"
#include "ringbuf/write/claim.h"
#include "ringbuf/write/tables.h"

enum {
    BLOCKS_SET_ASIDE = 32 << 20,
    TABLES_SET_ASIDE = 2 << 20,
    MEMORY_SET_ASIDE = 8 << 20,
    SOME_SIZE = 1 << 20,
};

static bool allows_growth(const struct filter_copy *filter)
{
    long some_page = (long)process;
    const struct {
        long number, arguments[SYSCALL_ARGUMENTS];
    } needed[] = {
        {SYS_mremap, {some_page, 0, SOME_SIZE, MREMAP_MAYMOVE}},
        {SYS_madvise, {some_page, SOME_SIZE, MADV_POPULATE_WRITE}},
        {SYS_mmap, {some_page, SOME_SIZE, PROT_READ | PROT_WRITE, PRIVATE_MEMORY_FLAGS, -1}},
    };
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        if (!filter_allows(filter, needed[i].number, needed[i].arguments))
            return false;
    return true;
}

static void set_space_aside(void)
{
    private_memory_reserve(MEMORY_SET_ASIDE);
    ring_table_prepare(&process->ring, TABLES_SET_ASIDE);
    ring_prepare_blocks(&process->ring, BLOCKS_SET_ASIDE);
}

struct filter_copy sandbox_expect_filter(const struct sock_fprog *program)
{
    bool is_traced = process_ensure_started();
    struct filter_copy copy = filters_copy(program);
    if (is_traced && copy.is_new && !allows_growth(&copy))
        set_space_aside();
    death_mark_withdraw();
    filters_obey(&copy);
    return copy;
}

struct filter_copy sandbox_expect_strict_mode(void)
{
    /* The few calls that it allows are of no use to the shim. */
    struct sock_filter refuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL);
    struct filter_copy copy = sandbox_expect_filter(&(struct sock_fprog){1, &refuse});
    sandbox_expect_no_tsc();
    return copy;
}

void sandbox_expect_no_tsc(void)
{
    bool is_traced = process_ensure_started();
    settings.latency = false;
    settings.clock = TRACE_CLOCK_COARSE;
    ring_clock_give_up_tsc(is_traced ? process->ring.header : NULL);
    process->ring.clock = TRACE_CLOCK_COARSE;
}
