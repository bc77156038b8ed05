/* Writes a few events, and one more for each line of its input. */
#include <libtrace/events.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    struct libtrace_field fields[] = {
        {"status", LIBTRACE_INT}, {"path", LIBTRACE_STRING}, {"load", LIBTRACE_DOUBLE}};
    libtrace_event reply = libtrace_register_type("reply", fields, 3);
    libtrace_event request = libtrace_register("request");
    libtrace_begin(request);
    free(realloc(malloc(10), 5000));
    LIBTRACE_WRITE(reply, libtrace_int(-404), libtrace_string("/a b"), libtrace_double(0.5));
    libtrace_end(request);
    libtrace_counter(libtrace_register("lines"), 0);
    puts("ready");
    fflush(stdout);
    for (int next; (next = getchar()) != EOF;)
        libtrace_counter_add(libtrace_register("lines"), next == '\n');
    libtrace_begin(request);
    exit(7);
}
