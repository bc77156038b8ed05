/* Watches /tmp/perf-PID.map, where a runtime lists the code that it generates. The reader takes the
 * names from it; the shim only has to notice when other code takes an address over. Lock-free. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Set once a walk must call perf_map_catch_up(). */
extern __attribute__((visibility("hidden"))) atomic_bool perf_map_is_followed;

void perf_map_start_process(void);

/* 0 if this process has written none. */
uint64_t perf_map_size(void);

/* For a map that its runtime appends to, and that is `size` bytes long. */
void perf_map_follow(uint64_t size);

/* Has the walker forget the code that was listed since. Returns whether there was any. */
bool perf_map_catch_up(void);

/* Copies it into the ring, which may outlive a container's /tmp. */
void perf_map_save(void);
