/* Programs that write their own events. The first argument chooses one. */
#include <assert.h>
#include <inttypes.h>
#include <libtrace/events.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

static libtrace_event early, span, level;
static char **arguments;

static void before_constructors(void)
{
    early = libtrace_register("early");
    libtrace_instant(early);
}

__attribute__((section(".preinit_array"),
               used)) static void (*const preinit)(void) = before_constructors;

static void in_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    assert(pthread_create(&thread, NULL, routine, argument) == 0);
    pthread_join(thread, NULL);
}

static void forks(void)
{
    libtrace_counter_add(level, 5);
    pid_t child = fork();
    libtrace_instant(early);
    libtrace_counter_add(level, 1);
    char outgoing[LIBTRACE_TRACEPARENT_SIZE];
    libtrace_traceparent(NULL, outgoing);
    printf("%d %s %s\n", getpid(), libtrace_ring_path(), outgoing);
    waitpid(child, NULL, 0);
}

static void limits(void)
{
    static char text[LIBTRACE_MAX_PAYLOAD + 2];
    static const struct libtrace_field twice[] = {{"a", LIBTRACE_STRING}, {"a", LIBTRACE_INT}};
    libtrace_event type = libtrace_register_type("type", twice, 1);
    memset(text, 'x', LIBTRACE_MAX_PAYLOAD + 1);
    assert(libtrace_label(text) == -EMSGSIZE && libtrace_label(text + 1) == 0);
    assert(LIBTRACE_WRITE(type, libtrace_string(text + 1)) == -EMSGSIZE);
    assert(LIBTRACE_WRITE(type, libtrace_string(text + 2)) == 0);
    assert(LIBTRACE_WRITE(type, libtrace_int(1)) == -EINVAL);
    assert(LIBTRACE_WRITE(type, libtrace_string(""), libtrace_int(1)) == -EINVAL);
    assert(LIBTRACE_BEGIN_WITH(span, type, libtrace_string(text)) == -EMSGSIZE);
    assert(libtrace_register_type("type", twice, 2) == -EINVAL);
    assert(libtrace_register(text) == -ENAMETOOLONG && libtrace_register("") == -EINVAL);

    libtrace_event last = 0;
    libtrace_event event;
    for (int i = 0; sprintf(text, "name %d", i), (event = libtrace_register(text)) > 0; i++)
        last = event;
    assert(event == -ENOSPC && last == LIBTRACE_MAX_NAMES && libtrace_register("span") == span);
    libtrace_instant(event);
    libtrace_instant(last + 1);
    libtrace_instant(last);
}

static void control(void)
{
    void (*const steps[])(void) = {libtrace_pause, libtrace_resume, libtrace_stop, libtrace_resume,
                                   libtrace_start};
    for (int i = 0; i < 5; i++) {
        steps[i]();
        for (int j = 0; j < 3 && i == 2; j++)
            libtrace_counter(level, 10L * j);
        libtrace_instant(span);
        libtrace_counter_add(level, 1);
        free(malloc(1000 + (size_t)i));
        printf("%d", libtrace_is_recording());
    }
}

static uint64_t simulated_ns(void)
{
    static uint64_t now;
    free(malloc(1));
    return now += 1000;
}

static void clocks(void)
{
    uint64_t before = libtrace_now();
    usleep(2000);
    libtrace_set_clock(simulated_ns);
    libtrace_begin(span);
    libtrace_counter_add(level, 3);
    libtrace_set_clock(NULL);
    libtrace_end(span);
    usleep(2000);
    printf("%" PRIu64 " %" PRIu64 "\n", before, libtrace_now());
}

/* Prints how long each span took at least and at most, by the C library's clock. */
static void milliseconds(void)
{
    for (int i = 0; i < 20; i++) {
        uint64_t times[4];
        for (int j = 0; j < 4; j++) {
            struct timespec now;
            clock_gettime(CLOCK_MONOTONIC, &now);
            times[j] = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
            if (j == 0)
                libtrace_begin(span);
            else if (j == 1)
                usleep(1000);
            else if (j == 2)
                libtrace_end(span);
        }
        printf("%" PRIu64 " %" PRIu64 "\n", times[2] - times[1], times[3] - times[0]);
    }
}

static void traceparent(void)
{
    for (char **header = arguments; *header; header++) {
        char outgoing[LIBTRACE_TRACEPARENT_SIZE];
        LIBTRACE_SCOPE(span);
        int result = libtrace_traceparent(*header, outgoing);
        printf("%d %s\n", result, outgoing);
    }
}

static void *set_level(void *value)
{
    libtrace_counter(level, (intptr_t)value);
    return NULL;
}

static void *add_many(void *unused)
{
    for (int i = 0; i < 10000; i++)
        libtrace_counter_add(level, 1);
    return unused;
}

static void shared_counter(void)
{
    set_level((void *)7);
    in_thread(set_level, (void *)100);
    libtrace_counter_add(level, 1);
    pthread_t other;
    assert(pthread_create(&other, NULL, add_many, NULL) == 0);
    add_many(NULL);
    pthread_join(other, NULL);
}

static volatile sig_atomic_t ticks;

static void tick(int number)
{
    (void)number;
    libtrace_instant(libtrace_register("tick"));
    ticks++;
}

static void signals(void)
{
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (int i = 0; i < 30000; i++)
        libtrace_counter(level, i);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%d\n", ticks);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"forks", forks},
        {"limits", limits},
        {"control", control},
        {"clocks", clocks},
        {"milliseconds", milliseconds},
        {"traceparent", traceparent},
        {"shared_counter", shared_counter},
        {"signals", signals},
    };
    span = libtrace_register("span");
    level = libtrace_register("level");
    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
