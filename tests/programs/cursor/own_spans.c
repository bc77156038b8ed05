/* Writes spans in one thread while another polls a cursor on the process, and prints what came.
 *
 *     own_spans pairs COUNT    plain pairs, as fast as can be
 *     own_spans cut COUNT      numbered pairs, with a reader that stalls within a span
 *     own_spans clock COUNT    spans of 1 ms, between readings of the clock
 */
#include <inttypes.h>
#include <libtrace/cursor.h>
#include <libtrace/events.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static struct libtrace_cursor *cursor;
static const char *mode;
static uint64_t count, whole, cut_by_loss, other_cuts, mismatched, lost;
static atomic_bool written;
static sem_t reader_stalls, reader_may_go_on;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void take_span(const struct libtrace_cursor_span *span, void *data)
{
    (void)data;
    whole += span->cut == LIBTRACE_CURSOR_WHOLE;
    cut_by_loss += span->cut == LIBTRACE_CURSOR_CUT_BY_LOSS;
    other_cuts += span->cut > LIBTRACE_CURSOR_CUT_BY_LOSS;
    if (span->cut == LIBTRACE_CURSOR_WHOLE && span->begin_field_count)
        mismatched += span->begin_fields[0].as.natural != span->end_fields[0].as.natural;
    if (strcmp(mode, "clock") == 0)
        printf("span %" PRIu64 "\n", span->end_ns - span->begin_ns);
}

static void take_loss(const struct libtrace_cursor_loss *loss, void *data)
{
    (void)data;
    lost += loss->count;
}

static void stall(const struct libtrace_cursor_event *event, void *data)
{
    (void)event, (void)data;
    sem_post(&reader_stalls);
    sem_wait(&reader_may_go_on);
}

static void *read_events(void *data)
{
    while (!libtrace_cursor_ended(cursor)) {
        if (written)
            libtrace_cursor_stop(cursor);
        libtrace_cursor_wait(cursor, 20);
        libtrace_cursor_poll(cursor, 0);
    }
    return data;
}

static void write_pairs(void)
{
    libtrace_event span = libtrace_register("trivial");
    for (volatile uint64_t i = 0; i < count;) {
        libtrace_begin(span);
        i++;
        libtrace_end(span);
    }
}

/* The reader sees the first span begin, and is lapped before it can see it end. */
static void write_numbered_pairs(void)
{
    struct libtrace_field number = {"number", LIBTRACE_UINT};
    libtrace_event span = libtrace_register_type("numbered", &number, 1);
    for (uint64_t i = 0; i < count; i++) {
        LIBTRACE_BEGIN_WITH(span, span, libtrace_uint(i));
        if (i == 0) {
            libtrace_instant(libtrace_register("stall"));
            sem_wait(&reader_stalls);
        }
        LIBTRACE_END_WITH(span, span, libtrace_uint(i));
        if (i == count / 4)
            sem_post(&reader_may_go_on);
    }
}

static void write_timed_spans(void)
{
    libtrace_event span = libtrace_register("millisecond");
    for (uint64_t i = 0; i < count; i++) {
        uint64_t before = now();
        libtrace_begin(span);
        uint64_t inside = now();
        uint64_t still_inside = inside;
        while (still_inside - inside < 1000000)
            still_inside = now();
        libtrace_end(span);
        uint64_t after = now();
        printf("between %" PRIu64 " %" PRIu64 "\n", still_inside - inside, after - before);
    }
}

int main(int argc, char **argv)
{
    cursor = libtrace_cursor_open_self();
    if (argc != 3 || !cursor)
        return 2;
    mode = argv[1];
    count = strtoull(argv[2], NULL, 10);
    sem_init(&reader_stalls, 0, 0);
    sem_init(&reader_may_go_on, 0, 0);
    libtrace_cursor_on_span(cursor, take_span, NULL);
    libtrace_cursor_on_loss(cursor, take_loss, NULL);
    libtrace_cursor_on_event(cursor, stall, NULL);

    pthread_t reader;
    pthread_create(&reader, NULL, read_events, NULL);
    if (strcmp(mode, "pairs") == 0)
        write_pairs();
    else if (strcmp(mode, "cut") == 0)
        write_numbered_pairs();
    else
        write_timed_spans();
    written = true;
    pthread_join(reader, NULL);
    printf("{\"whole\": %" PRIu64 ", \"cut_by_loss\": %" PRIu64 ", \"other_cuts\": %" PRIu64
           ", \"mismatched\": %" PRIu64 ", \"lost\": %" PRIu64 ", \"damaged\": %d}\n",
           whole, cut_by_loss, other_cuts, mismatched, lost, libtrace_cursor_damaged(cursor));
    libtrace_cursor_close(cursor);
}
