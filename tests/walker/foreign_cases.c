/* Stacks that are not the thread's own, and code whose unwind data is missing or wrong. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ringbuf/system/syscall.h"
#include "tests/walker/odd_code.h"
#include "tests/walker/probe.h"

enum { STACK_SIZE = 128 << 10, JUNK = 0xa5, STACK_BUDGET = 1200 };

static KEEP void across_pages(int levels, void (*at_bottom)(void))
{
    char room[3000];
    USE(room);
    if (levels > 0)
        across_pages(levels - 1, at_bottom);
    else
        at_bottom();
    NO_TAIL_CALL();
}

static void probe_at_many_depths(void)
{
    for (int i = 0; i < 100; i++)
        across_pages(i / 2 % 10, probe);
}

static void fibers(void)
{
    for (int i = 0; i < 30; i++) {
        /* Each stack overlaps the last, of which a part is no longer mapped. */
        static char *area;
        area = area ? area : map_guarded(32 * STACK_SIZE);
        size_t size = (size_t)(32 - i) * STACK_SIZE;
        memset(area + size - STACK_SIZE, JUNK, STACK_SIZE);
        run_on_fiber(probe_at_many_depths, area, size);
        REQUIRE(munmap(area + size - STACK_SIZE, STACK_SIZE) == 0);
        probe();
    }
}

static void require_marker_after(uint32_t frames)
{
    struct walked_stack stack = probe_latest();
    REQUIRE(stack.ids[0] == WALKER_ID_NO_UNWIND && stack.depth == frames + 1);
}

/* A remembered slot lies in a page that has gone since. */
static void remembered_page_unmapped(void)
{
    uintptr_t *page = (uintptr_t *)map_guarded(STACK_SIZE);
    page[1] = (uintptr_t)end_without_unwind_data - 1;
    for (int i = 0; i <= REPEATS; i++) {
        if (i == REPEATS)
            REQUIRE(munmap(page, STACK_SIZE) == 0);
        call_with_wrong_fp(probe_unchecked, (uintptr_t)page);
        require_marker_after(i == REPEATS ? 1 : 2);
    }
}

static void remembered_page_unmapped_on_fiber(void)
{
    /* A caller must lie above its callee, and this is below every mapping. */
    static _Alignas(16) char stack[STACK_SIZE];
    run_on_fiber(remembered_page_unmapped, stack, sizeof stack);
}

static odd_function *generate(const void *code, size_t size)
{
    char *copy = memcpy(map_guarded(STACK_SIZE), code, size);
    REQUIRE(mprotect(copy, STACK_SIZE, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(copy, copy + size);
    return (odd_function *)copy;
}

static odd_function *generate_with_chosen_fp(void)
{
    const char *code = (const char *)call_without_unwind_data;
    return generate(code, (size_t)(end_without_unwind_data - code));
}

static void generated_code(void)
{
    odd_function *copy = generate_with_chosen_fp();
    for (int i = 0; i < REPEATS; i++) {
        copy(probe_broken, (uintptr_t)copy - 8);
        require_marker_after(1);
        call_without_unwind_data(probe_broken, 8);
        require_marker_after(1);
        probe();
    }
    REQUIRE(host_id_count() < 20);
}

/* Through a pointer, as all generated code is called. */
static KEEP uint32_t depth_through(odd_function *volatile function, uintptr_t value)
{
    function(probe_unchecked, value);
    return probe_latest().ids[0] == WALKER_ID_NO_UNWIND ? 0 : probe_latest().depth;
}

static KEEP void lend_frame_pointer(odd_function *function)
{
    REQUIRE(depth_through(function, (uintptr_t)__builtin_frame_address(0)) == 0);
    require_marker_after(1);
}

static void generated_frame_pointers(void)
{
    odd_function *without = generate_with_chosen_fp();
    for (int i = 0; i < REPEATS; i++) {
        /* Following these would pass over a caller, and make one up. */
        lend_frame_pointer(without);
        uintptr_t data[] = {1, (uintptr_t)&environ};
        REQUIRE(depth_through(without, (uintptr_t)data) == 0);
        require_marker_after(1);
    }
#ifdef __x86_64__
    /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    odd_function *const both[] = {call_with_expression, generate(code, sizeof code)};
    uint32_t depth = 0;
    uint32_t callers[WALKER_MAX_DEPTH];
    for (volatile int i = 0; i < 2 * REPEATS; i++) {
        uint32_t found = depth_through(both[i > 0], 0);
        if (i == 0)
            memcpy(callers, probe_latest().ids, (depth = found) * sizeof *callers);
        REQUIRE(found > 3 && found == depth);
        REQUIRE(memcmp(callers, probe_latest().ids, (depth - 1) * sizeof *callers) == 0);
    }
#endif
}

static void wrong_unwind_data_here(void)
{
    uintptr_t guard = (uintptr_t)map_guarded(STACK_SIZE) + STACK_SIZE;
    const uintptr_t wrong_fps[] = {0,
                                   8,
                                   guard,
                                   guard - 8,
                                   guard - 13,
                                   UINTPTR_MAX - 7,
                                   UINTPTR_MAX - 15,
                                   UINT64_C(0xa5a5a5a5a5a5a5a0)};
    odd_function *const functions[] = {call_with_wrong_size, call_with_endless_expression,
                                       call_as_own_caller};
    for (int round = 0; round < 200; round++) {
        for (size_t i = 0; i < sizeof wrong_fps / sizeof wrong_fps[0]; i++) {
            call_with_wrong_fp(probe_unchecked, wrong_fps[i]);
            require_marker_after(1);
        }
        for (size_t i = 0; i < sizeof functions / sizeof functions[0]; i++) {
            functions[i](probe_unchecked, 0);
            REQUIRE(probe_latest().depth <= 3);
        }
        probe();
    }
}

static void wrong_unwind_data(void)
{
    wrong_unwind_data_here();
    run_on_fiber(wrong_unwind_data_here, map_guarded(STACK_SIZE), STACK_SIZE);
}

static void probe_without_system_calls(void)
{
    across_pages(5, probe_unchecked);
    REQUIRE(probe_latest().ids[0] == WALKER_ID_NO_UNWIND);
}

static void system_calls_forbidden(void)
{
    syscalls_forbidden = true;
    probe_at_many_depths();
    run_on_fiber(probe_without_system_calls, map_guarded(STACK_SIZE), STACK_SIZE);
}

static struct walker *measured_walker;
static uintptr_t measured_sp;

static KEEP void walk_only(void)
{
    struct walk_origin origin = WALK_ORIGIN();
    measured_sp = origin.sp;
    REQUIRE(walker_walk(measured_walker, &origin).ids[0] >= FRAME_KIND_COUNT);
}

static KEEP void walk_through_expression(void)
{
    call_with_expression(walk_only, 0);
    NO_TAIL_CALL();
}

static void walk_the_slowest_way(void)
{
    call_with_other_base(walk_through_expression, 0);
    NO_TAIL_CALL();
}

static void stack_use(void)
{
    char *stack = memset(map_guarded(STACK_SIZE), JUNK, STACK_SIZE);
    measured_walker = walker_create();
    walker_adopt(measured_walker, 0);
    run_on_fiber(walk_the_slowest_way, stack, STACK_SIZE);
    const char *lowest = stack;
    while (*lowest == (char)JUNK)
        lowest++;
    fprintf(stderr, "%lu bytes of stack\n", measured_sp - (uintptr_t)lowest);
    REQUIRE(measured_sp - (uintptr_t)lowest <= STACK_BUDGET);
    probe();
}

const struct test_case foreign_cases[] = {
    {"fibers", fibers},
    {"remembered_page_unmapped", remembered_page_unmapped_on_fiber},
    {"generated_code", generated_code},
    {"generated_frame_pointers", generated_frame_pointers},
    {"wrong_unwind_data", wrong_unwind_data},
    {"system_calls_forbidden", system_calls_forbidden},
    {"stack_use", stack_use},
    {0},
};
