/* Prints how many bytes of stack each of several first calls takes. */
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/programs/cases/case.h"

enum { PAINT = 0xa5, STACK_SIZE = 64 << 10 };

static size_t stack_taken_by(void (*function)(void))
{
    static unsigned char stack[STACK_SIZE];
    static ucontext_t home, fiber;
    CHECK(!getcontext(&fiber));
    fiber.uc_stack = (stack_t){.ss_sp = memset(stack, PAINT, STACK_SIZE), .ss_size = STACK_SIZE};
    fiber.uc_link = &home;
    makecontext(&fiber, function, 0);
    CHECK(!swapcontext(&home, &fiber));
    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    return STACK_SIZE - untouched;
}

static void allocate(void)
{
    free(realloc(malloc(1), 100));
}

static void allocate_much(void)
{
    for (int i = 0; i < 400000; i++)
        allocate();
}

static void map(void)
{
    munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

static size_t before_constructors;

static void measure_first(void)
{
    before_constructors = stack_taken_by(allocate);
}

__attribute__((used, section(".preinit_array"))) static void (*const first)(void) = measure_first;

static int measure_in_clone(void *unused)
{
    (void)unused;
    return dprintf(STDOUT_FILENO, "child %zu\n", stack_taken_by(allocate)) < 0;
}

int main(void)
{
    static _Alignas(16) char stack[STACK_SIZE];
    dprintf(STDOUT_FILENO, "first %zu\n", before_constructors);
    dprintf(STDOUT_FILENO, "growth %zu\n", stack_taken_by(allocate_much));
    dprintf(STDOUT_FILENO, "map %zu\n", stack_taken_by(map));
    check_exits_cleanly(clone(measure_in_clone, stack + sizeof stack, SIGCHLD, NULL));
}
