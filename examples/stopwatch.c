/* Times one of its own functions, and counts what that allocates:
 *
 *     LD_PRELOAD=$(tracereader --libpath) examples/stopwatch
 */
#include <inttypes.h>
#include <libtrace/cursor.h>
#include <libtrace/events.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void fill(size_t size)
{
    LIBTRACE_SCOPE(libtrace_register("fill"));
    char *block = malloc(size);
    if (block)
        memset(block, 1, size);
    free(block);
}

static void print_span(const struct libtrace_cursor_span *span, void *data)
{
    (void)data;
    if (span->cut == LIBTRACE_CURSOR_WHOLE)
        printf("%s allocated %" PRIu64 " bytes and took %" PRIu64 " ns\n", span->name,
               span->bytes_allocated, span->end_ns - span->begin_ns);
}

int main(void)
{
    struct libtrace_cursor *cursor = libtrace_cursor_open_self();
    if (!cursor) {
        fprintf(stderr, "%s\n", libtrace_cursor_error());
        return 2;
    }
    libtrace_cursor_on_span(cursor, print_span, NULL);
    for (size_t size = 1000; size <= 10000000; size *= 10)
        fill(size);
    libtrace_cursor_stop(cursor);
    libtrace_cursor_poll(cursor, 0);
    libtrace_cursor_close(cursor);
}
