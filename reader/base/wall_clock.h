/* Dates and times in RFC 3339's form, in the local time zone. */
#pragma once

#include "reader/base/output.h"

/* Remembers the last second that it formatted. Starts as zeros. */
struct wall_clock {
    int64_t second;
    char date_and_time[40], zone[8];
};

/* As in "2031-04-05T13:14:15.123456789+02:00". */
void print_wall_time(struct output *out, struct wall_clock *clock, int64_t unix_ns);
