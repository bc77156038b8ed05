#include "reader/base/wall_clock.h"

#include <stdlib.h>
#include <time.h>

#include "reader/base/units.h"

/* A dump prints many times within one second, so its text is kept. */
static void set_second(struct wall_clock *clock, time_t second)
{
    struct tm local = {0};
    localtime_r(&second, &local);
    clock->second = second;
    strftime(clock->date_and_time, sizeof clock->date_and_time, "%Y-%m-%dT%H:%M:%S.", &local);
    long minutes = labs(local.tm_gmtoff) / 60;
    g_snprintf(clock->zone, sizeof clock->zone, "%c%02ld:%02ld", local.tm_gmtoff < 0 ? '-' : '+',
               minutes / 60, minutes % 60);
}

void print_wall_time(struct output *out, struct wall_clock *clock, int64_t unix_ns)
{
    uint64_t since_epoch_ns = (uint64_t)MAX(unix_ns, 0);
    time_t second = (time_t)(since_epoch_ns / SECOND_NS);
    if (second != clock->second || !clock->zone[0])
        set_second(clock, second);
    output_text(out, clock->date_and_time);
    output_zero_padded(out, since_epoch_ns % SECOND_NS, 9);
    output_text(out, clock->zone);
}
