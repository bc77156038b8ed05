/* Frames of every shape, on the thread's own stack. */
#include <alloca.h>
#include <signal.h>
#include <sys/time.h>

#include "tests/walker/odd_code.h"
#include "tests/walker/probe.h"

static uint32_t seed = 1;

static uint32_t random_below(uint32_t bound)
{
    seed = seed * 1664525 + 1013904223;
    return (seed >> 12) % bound;
}

/* A path lists the shapes of the frames to go through. */
typedef void shape(const uint8_t *path);
static shape *shape_of(uint8_t step);

static KEEP void path_end(const uint8_t *path)
{
    (void)path;
    probe();
    NO_TAIL_CALL();
}

#define SHAPE(name, variables)                 \
    static KEEP void name(const uint8_t *path) \
    {                                          \
        variables;                             \
        shape_of (*path)(path + 1);            \
        NO_TAIL_CALL();                        \
    }

SHAPE(small, __asm__ volatile("nop"))
SHAPE(twin_of_small, __asm__ volatile("nop; nop"))
SHAPE(roomy, char room[200]; USE(room))
SHAPE(variable, USE(alloca(16 + 16 * *path)))
SHAPE(aligned, _Alignas(64) char room[64]; USE(room))
SHAPE(realigned, _Alignas(64) char room[64]; USE(room); USE(alloca(16 + 16 * *path)))
SHAPE(huge, char room[140000]; USE(room))

enum { END, SMALL, TWIN, ROOMY, VARIABLE, ALIGNED, REALIGNED, HUGE };

static shape *shape_of(uint8_t step)
{
    static shape *const shapes[] = {path_end, small,   twin_of_small, roomy,
                                    variable, aligned, realigned,     huge};
    return shapes[step];
}

/* Makes small changes to a path, as a program does, and now and then a large one. */
static void wander(uint32_t longest, uint32_t shape_count, int rounds)
{
    static uint8_t path[2 * WALKER_MAX_DEPTH];
    uint32_t length = 0;
    for (int round = 0; round < rounds; round++) {
        uint32_t wanted = random_below(50) ? length + random_below(7) : random_below(longest);
        wanted = wanted < 3 ? 0 : (wanted - 3) % longest;
        while (length < wanted)
            path[length++] = SMALL + random_below(shape_count);
        length = wanted;
        path[random_below(length + 1)] = SMALL + random_below(shape_count);
        path[length] = END;
        for (uint32_t again = random_below(3); again < 3; again++)
            small(path);
    }
}

static void random_paths(void)
{
    wander(5, REALIGNED, 20000);
    wander(20, HUGE, 2000);
}

static void same_frame_other_callers(void)
{
    wander(9, TWIN, 10000);
    int recognised = 0;
    for (int i = 0; i < 4 * REPEATS; i++) {
        small((uint8_t[]){SMALL + random_below(2), ROOMY, SMALL + random_below(2), SMALL, END});
        recognised += probe_latest().stack_id != 0;
    }
    REQUIRE(recognised > REPEATS);
}

static KEEP void fill_up_to(const char *bottom)
{
    USE(alloca((size_t)((const char *)__builtin_frame_address(0) - bottom)));
    probe();
    NO_TAIL_CALL();
}

static KEEP void fill_from_either_place(bool lower, const char *bottom)
{
    USE(alloca(lower ? 512 : 16));
    if (lower) {
        fill_up_to(bottom);
        __asm__ volatile("nop");
    } else {
        fill_up_to(bottom);
        __asm__ volatile("nop; nop");
    }
}

/* The innermost frame has the same SP and address each time, and the lower call leaves its return
 * address behind in room that the other does not touch. Only FP tells the stacks apart. */
static void same_sp_other_fp(void)
{
    const char *bottom = (const char *)__builtin_frame_address(0) - 2048;
    for (int i = 0; i < 2 * REPEATS; i++)
        fill_from_either_place(random_below(2), bottom);
}

static void depth_limits(void)
{
    static const uint32_t limits[] = {1, 2, 7, 23, 24, 25, 64};
    for (size_t i = 0; i < sizeof limits / sizeof limits[0]; i++) {
        probe_start(limits[i]);
        wander(2 * limits[i] + 30, REALIGNED, 1000);
    }
    probe_start(WALKER_MAX_DEPTH);
    wander(2 * WALKER_MAX_DEPTH - 1, VARIABLE, 100);
}

static KEEP void recurse(int levels)
{
    probe();
    if (levels > 0)
        recurse(levels - 1);
    probe();
    NO_TAIL_CALL();
}

static void deep_recursion(void)
{
    recurse(1500);
    REQUIRE(probe_latest().ids[0] != WALKER_ID_CUT);
}

static KEEP void short_path(void)
{
    small((uint8_t[]){SMALL + random_below(REALIGNED), END});
    NO_TAIL_CALL();
}

static KEEP void through_expression(void)
{
    call_with_expression(short_path, 0);
    NO_TAIL_CALL();
}

static void general_rules(void)
{
    for (int i = 0; i < REPEATS; i++) {
        call_with_other_base(random_below(2) ? short_path : through_expression, 0);
        through_expression();
    }
}

static volatile sig_atomic_t signals_handled;

static void probe_in_handler(int number)
{
    (void)number;
    probe();
    signals_handled++;
}

static void handle(int number, void (*handler)(int), int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    REQUIRE(sigaction(number, &action, NULL) == 0);
}

static void raise_another(int number)
{
    (void)number;
    raise(SIGUSR1);
    probe();
    NO_TAIL_CALL();
}

static void raise_signals(int flags)
{
    handle(SIGUSR1, probe_in_handler, flags);
    handle(SIGUSR2, raise_another, flags);
    for (int i = 0; i < REPEATS; i++) {
        raise(random_below(2) ? SIGUSR1 : SIGUSR2);
        short_path();
    }
    REQUIRE(signals_handled == REPEATS);
}

static void signals(void)
{
    raise_signals(0);
}

static void alternate_stack(void)
{
    enum { SIZE = 128 << 10 };
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = map_guarded(SIZE), .ss_size = SIZE}, NULL) == 0);
    raise_signals(SA_ONSTACK);
}

static KEEP void spin(uint32_t levels)
{
    char room[24];
    USE(room);
    if (levels > 0)
        spin(levels - 1);
    else
        probe_unchecked();
    NO_TAIL_CALL();
}

/* The signals arrive in prologues and epilogues, and in the walker itself. */
static void signals_at_any_instruction(void)
{
    probe();
    handle(SIGALRM, probe_in_handler, 0);
    struct itimerval often = {{0, 1000}, {0, 1000}};
    REQUIRE(setitimer(ITIMER_REAL, &often, NULL) == 0);
    while (signals_handled < 300)
        spin(random_below(20));
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL) == 0);
}

const struct test_case frame_cases[] = {
    {"random_paths", random_paths},
    {"same_frame_other_callers", same_frame_other_callers},
    {"same_sp_other_fp", same_sp_other_fp},
    {"depth_limits", depth_limits},
    {"deep_recursion", deep_recursion},
    {"general_rules", general_rules},
    {"signals", signals},
    {"alternate_stack", alternate_stack},
    {"signals_at_any_instruction", signals_at_any_instruction},
    {0},
};
