#include "preload/walker/stack_memory.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "ringbuf/system/syscall.h"

enum {
    /* The kernel places no mapping this close below the initial stack, whatever its limit. */
    INITIAL_STACK_GAP = 128 << 20,
    /* How far below its top a stack of unknown size is looked for. */
    LARGEST_GUESSED_STACK = 16 << 20,
    /* More than the part of a thread's stack that lies above its descriptor's address. */
    DESCRIPTOR_SIZE = SMALLEST_PAGE,
    KERNEL_SIGSET_SIZE = 8,
};

/* Found once for each exec: a forked child has the same stacks. */
static struct {
    bool found;
    long pid;
    uintptr_t thread, top, size;
} initial;

/* glibc keeps a thread's descriptor at the top of its stack, unless it is the initial thread. */
static uintptr_t thread_descriptor(void)
{
    return (uintptr_t)pthread_self();
}

void stack_memory_start_process(void)
{
    if (initial.found)
        return;
    initial.found = true;
    initial.pid = SYSCALL(getpid);
    if (SYSCALL(gettid) == initial.pid)
        initial.thread = thread_descriptor();

    struct {
        uint64_t current, maximum;
    } limit = {0, 0};
    SYSCALL(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    uintptr_t size = limit.current < INITIAL_STACK_GAP ? limit.current : INITIAL_STACK_GAP;
    /* These bytes are above all frames, and below the arguments, which get a quarter at most. */
    initial.top = getauxval(AT_RANDOM);
    initial.size = size - size / 4;
}

void stack_memory_init(struct stack_memory *memory, size_t stack_size)
{
    uintptr_t top = thread_descriptor();
    /* Under `attach`, another thread may have started the process. */
    if (!initial.thread && SYSCALL(gettid) == initial.pid)
        initial.thread = top;
    uintptr_t size = stack_size - DESCRIPTOR_SIZE;
    bool size_is_guess = false;
    if (top == initial.thread) {
        top = initial.top;
        size = initial.size;
    } else if (stack_size <= DESCRIPTOR_SIZE) {
        size = LARGEST_GUESSED_STACK;
        size_is_guess = true;
    }
    top -= top % sizeof(uintptr_t);
    *memory = (struct stack_memory){
        .low = top, .floor = top > size ? top - size : 0, .floor_is_guess = size_is_guess};
}

/* The kernel copies the new mask in before it refuses the invalid operation. */
static long try_to_read(uintptr_t address)
{
    return SYSCALL(rt_sigprocmask, -1, address, NULL, KERNEL_SIGSET_SIZE);
}

/* An emulator might look at the operation first, and so call every page readable. */
static bool probing_works(void)
{
    static atomic_bool works;
    if (!atomic_load_explicit(&works, memory_order_relaxed)) {
        if (try_to_read(-(uintptr_t)SMALLEST_PAGE) != -EFAULT)
            return false;
        atomic_store_explicit(&works, true, memory_order_relaxed);
    }
    return true;
}

bool page_is_readable(uintptr_t page)
{
    return page != 0 && probing_works() && try_to_read(page * SMALLEST_PAGE) == -EINVAL;
}

bool stack_memory_probe(struct stack_memory *memory, uintptr_t address)
{
    uintptr_t page = address / SMALLEST_PAGE;
    if (page != memory->sure_page && !page_is_readable(page))
        return false;
    memory->sure_page = page;
    return true;
}

static void lower_to(struct stack_memory *memory, uintptr_t low)
{
    memory->size += memory->low - low;
    memory->low = low;
}

void stack_memory_extend(struct stack_memory *memory, uintptr_t sp)
{
    if (sp < memory->floor || sp >= memory->low)
        return;
    if (!memory->floor_is_guess) {
        lower_to(memory, sp);
        return;
    }
    /* Only if no guard page lies between them is `sp` on the thread's stack. */
    while (memory->low > sp) {
        uintptr_t page = (memory->low - 1) / SMALLEST_PAGE;
        if (!page_is_readable(page)) {
            memory->floor = memory->low;
            return;
        }
        lower_to(memory, page * SMALLEST_PAGE);
    }
}
