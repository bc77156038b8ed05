/* Prints the nanoseconds that one call takes, for clock_gettime and for a program's own events.
 * Batches of each are interleaved, and the median batch counts. */
#include <libtrace/events.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A batch is long enough to take fresh pages of the ring, as a real program must. */
enum { BATCH = 200000, BATCHES = 15 };

static libtrace_event level, total, span, reply;

/* The time that this thread has run, in the kernel too. */
static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void read_clock(void)
{
    struct timespec now;
    for (int i = 0; i < BATCH; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static void set_counter(void)
{
    for (int i = 0; i < BATCH; i++)
        libtrace_counter(level, i);
}

static void add_to_counter(void)
{
    for (int i = 0; i < BATCH; i++)
        libtrace_counter_add(total, 1);
}

static void begin_or_end(void)
{
    for (int i = 0; i < BATCH / 2; i++) {
        libtrace_begin(span);
        libtrace_end(span);
    }
}

static void write_typed(void)
{
    for (int i = 0; i < BATCH; i++)
        LIBTRACE_WRITE(reply, libtrace_int(i), libtrace_string("/index.html"));
}

static struct {
    const char *name;
    void (*run)(void);
    double ns[BATCHES];
} kinds[] = {
    {"clock_gettime", read_clock, {0}}, {"counter", set_counter, {0}}, {"add", add_to_counter, {0}},
    {"begin/end", begin_or_end, {0}},   {"typed", write_typed, {0}},
};

enum { KINDS = sizeof kinds / sizeof *kinds };

static void *idle(void *unused)
{
    libtrace_instant(span);
    pause();
    return unused;
}

static int compare(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

int main(int argc, char **argv)
{
    static const struct libtrace_field fields[] = {{"id", LIBTRACE_INT}, {"path", LIBTRACE_STRING}};
    level = libtrace_register("level");
    total = libtrace_register("total");
    span = libtrace_register("span");
    reply = libtrace_register_type("reply", fields, 2);

    pthread_t second;
    if (argc > 1 && strcmp(argv[1], "threaded") == 0 && pthread_create(&second, NULL, idle, NULL))
        return 1;
    for (int batch = 0; batch < BATCHES; batch++) {
        for (int i = 0; i < KINDS; i++) {
            double start = now_ns();
            kinds[i].run();
            kinds[i].ns[batch] = (now_ns() - start) / BATCH;
        }
    }
    for (int i = 0; i < KINDS; i++) {
        qsort(kinds[i].ns, BATCHES, sizeof *kinds[i].ns, compare);
        printf("%s %.2f\n", kinds[i].name, kinds[i].ns[BATCHES / 2]);
    }
    printf("events %d\n", (KINDS - 1) * BATCHES * BATCH);
    return 0;
}
