/* Checks that a cursor leaves its program alone. Each case exits with 0, or names what failed.
 *
 *     good_guest feedback | idle | bus-handler PATH | bus-default PATH
 */
#include <libtrace/cursor.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition)

static void check(int holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "not so: %s (%s)\n", condition, libtrace_cursor_error());
    exit(1);
}

static int marked_blocks;

static void allocate_more(const struct libtrace_cursor_allocation *allocation, void *cursor)
{
    marked_blocks += allocation->size == 12345;
    free(malloc(100));
    CHECK(libtrace_cursor_poll(cursor, 0) == -1);
}

static void feedback(void)
{
    struct libtrace_cursor *cursor = libtrace_cursor_open_self();
    CHECK(cursor != NULL);
    libtrace_cursor_on_allocation(cursor, allocate_more, cursor);
    free(malloc(12345));
    while (!marked_blocks)
        libtrace_cursor_poll(cursor, 0);
    for (int polls = 0; libtrace_cursor_wait(cursor, 30); polls++) {
        libtrace_cursor_poll(cursor, 0);
        CHECK(polls < 10);
    }
    free(malloc(12345));
    libtrace_cursor_stop(cursor);
    CHECK(libtrace_cursor_poll(cursor, 0) == 2 && marked_blocks == 2);
    libtrace_cursor_close(cursor);
}

static long sleeps_so_far(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* A slow machine only makes for fewer. */
static void idle(void)
{
    struct libtrace_cursor *cursor = libtrace_cursor_open_self();
    long before = sleeps_so_far();
    CHECK(libtrace_cursor_wait(cursor, 1000) == 0);
    long sleeps = sleeps_so_far() - before;
    CHECK(sleeps >= 1 && sleeps <= 100);
    libtrace_cursor_close(cursor);
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void fault(void)
{
    const volatile char *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    (void)*page;
}

static void bus_handler(const char *path)
{
    signal(SIGBUS, recover);
    struct libtrace_cursor *cursor = libtrace_cursor_open_path(path);
    CHECK(cursor != NULL);
    if (!sigsetjmp(recovery, 1)) {
        fault();
        CHECK(!"the program's handler was called");
    }
    CHECK(truncate(path, 0) == 0);
    CHECK(sigsetjmp(recovery, 1) == 0);
    libtrace_cursor_poll(cursor, 0);
    CHECK(libtrace_cursor_damaged(cursor));
    puts(libtrace_cursor_note(cursor, 0));
    libtrace_cursor_close(cursor);
    CHECK(signal(SIGBUS, SIG_DFL) == recover);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "feedback") == 0)
        feedback();
    else if (argc == 2)
        idle();
    else if (argc == 3 && strcmp(argv[1], "bus-handler") == 0)
        bus_handler(argv[2]);
    else if (argc == 3 && libtrace_cursor_open_path(argv[2]))
        fault();
}
