/* Threads, forks, plugins and memory. Plugins are looked for in the current folder. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ringbuf/system/syscall.h"
#include "tests/walker/probe.h"

typedef void plugin_function(void (*callback)(void));

static KEEP void use_plugin(const char *path, const char *name, void (*callback)(void), int calls)
{
    void *plugin = dlopen(path, RTLD_LAZY);
    REQUIRE(plugin);
    plugin_function *function = (plugin_function *)dlsym(plugin, name);
    struct dl_find_object module;
    REQUIRE(_dl_find_object((void *)function, &module) == 0);
    for (int i = 0; i < calls; i++)
        function(callback);
    REQUIRE(dlclose(plugin) == 0);
    walker_forget_code((uintptr_t)module.dlfo_map_start, (uintptr_t)module.dlfo_map_end);
}

static void plugin_swap(void)
{
    uint32_t last_id = 0;
    for (int i = 0; i < 6; i++) {
        use_plugin(i % 2 ? "./first.so" : "./second.so", "call_back", probe, REPEATS);
        struct walked_stack stack = probe_latest();
        REQUIRE(stack.ids[stack.depth - 1] != last_id);
        last_id = stack.ids[stack.depth - 1];
    }
}

/* libgcc is no judge here: on aarch64 it follows the loader's wrong unwind data. */
static void lazy_binding(void)
{
    static const char *const names[] = {"call_back", "call_back_while_binding"};
    uint32_t plain[WALKER_MAX_DEPTH];
    uint32_t plain_depth = 0;
    for (volatile int i = 0; i < 2; i++) {
        use_plugin("./first.so", names[i], probe_unchecked, 1);
        if (i == 0) {
            plain_depth = probe_latest().depth;
            memcpy(plain, probe_latest().ids, plain_depth * sizeof *plain);
        }
    }
    struct walked_stack stack = probe_latest();
    REQUIRE(plain[0] >= FRAME_KIND_COUNT && stack.depth >= plain_depth + 2);
    REQUIRE(memcmp(plain, stack.ids, (plain_depth - 1) * sizeof *plain) == 0);
}

#define TIMES_4(code) code code code code
#define TIMES_1024(code) TIMES_4(TIMES_4(TIMES_4(TIMES_4(TIMES_4(code)))))

/* Enough addresses to outgrow the table twice. */
static KEEP void probe_from_many_places(void) /* NOLINT(readability-function-size) */
{
    TIMES_1024(probe();)
    NO_TAIL_CALL();
}

static void ids_are_stable(void)
{
    uint32_t counts[3];
    for (volatile int i = 0; i < 3; i++) {
        probe_from_many_places();
        counts[i] = host_id_count();
    }
    REQUIRE(counts[0] >= 1024 && counts[2] == counts[0]);
}

static KEEP uint32_t ids_learnt_at_many_places(void)
{
    uint32_t before = host_id_count();
    probe_from_many_places();
    return host_id_count() - before;
}

/* The calls there are evenly spaced, and span pages. */
static void only_the_range_is_forgotten(void)
{
    const uintptr_t far_from_code = UINT64_C(1) << 44;
    uint32_t learnt[4];
    for (volatile int i = 0; i < 4; i++) {
        learnt[i] = ids_learnt_at_many_places();
        struct walked_stack stack = probe_latest();
        uintptr_t last = host_address_of(stack.ids[stack.depth - 1]);
        uintptr_t spacing = last - host_address_of(stack.ids[stack.depth - 1] - 1);
        if (i == 0)
            walker_forget_code(last - 999 * spacing, last);
        else if (i == 1)
            walker_forget_code(far_from_code, far_from_code + (1U << 31));
        else
            walker_forget_code(0, INTPTR_MAX);
    }
    REQUIRE(learnt[1] == 1000 && learnt[2] == 0 && learnt[3] == learnt[0]);
}

enum { THREAD_STACK_SIZE = 256 << 10, THREAD_COUNT = 8 };

static void *thread_main(void *stack_size)
{
    probe_start_thread((size_t)stack_size);
    errno = EDOM;
    probe_unchecked();
    REQUIRE(errno == EDOM);
    probe_from_many_places();
    probe_from_many_places();
    return NULL;
}

static void run_threads(void *(*start)(void *), size_t told_size)
{
    pthread_attr_t attributes;
    pthread_t threads[THREAD_COUNT];
    REQUIRE(pthread_attr_init(&attributes) == 0);
    REQUIRE(pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE) == 0);
    for (int i = 0; i < THREAD_COUNT; i++)
        REQUIRE(pthread_create(&threads[i], &attributes, start, (void *)told_size) == 0);
    for (int i = 0; i < THREAD_COUNT; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);
}

static void threads(void)
{
    run_threads(thread_main, 0);
    syscalls_forbidden = true; /* a stack of known size needs none */
    run_threads(thread_main, THREAD_STACK_SIZE);
}

static void *fork_and_probe(void *unused)
{
    pid_t child = fork();
    if (child == 0) {
        probe_start(WALKER_MAX_DEPTH);
        uint32_t first_new_id = FRAME_KIND_COUNT + host_id_count();
        probe_from_many_places();
        probe_from_many_places();
        REQUIRE(probe_latest().ids[0] >= first_new_id);
        _exit(0);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    return unused;
}

static void forks(void)
{
    probe();
    fork_and_probe(NULL);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, fork_and_probe, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static KEEP void descend(int levels, void (*at_bottom)(void))
{
    if (levels > 0)
        descend(levels - 1, at_bottom);
    else
        at_bottom();
    NO_TAIL_CALL();
}

static void out_of_memory(void)
{
    size_t before = host_memory_used();
    REQUIRE(walker_create() && host_memory_used() - before <= 8192);

    host_refuse_memory(true);
    REQUIRE(walker_create() == NULL);
    probe_from_many_places();
    descend(100, probe_unchecked);
    REQUIRE(probe_latest().ids[0] == WALKER_ID_CUT);
    host_refuse_memory(false);
    descend(100, probe);
}

const struct test_case process_cases[] = {
    {"plugin_swap", plugin_swap},
    {"lazy_binding", lazy_binding},
    {"ids_are_stable", ids_are_stable},
    {"only_the_range_is_forgotten", only_the_range_is_forgotten},
    {"threads", threads},
    {"forks", forks},
    {"out_of_memory", out_of_memory},
    {0},
};
