/* 1000 empty spans, five of at least a millisecond, and one that never ends. */
#include <libtrace/events.h>
#include <unistd.h>

int main(void)
{
    libtrace_event empty = libtrace_register("empty");
    libtrace_event nap = libtrace_register("nap");
    for (int i = 0; i < 1000; i++) {
        libtrace_begin(empty);
        libtrace_end(empty);
    }
    for (int i = 0; i < 5; i++) {
        libtrace_begin(nap);
        usleep(1000);
        libtrace_end(nap);
    }
    libtrace_begin(nap);
    return 0;
}
