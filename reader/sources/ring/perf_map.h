/* The contents of a /tmp/perf-PID.map. Each line has a start and a size in hexadecimal, and a name.
 * Lines may overlap, since a runtime uses an address again for other code. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct perf_map;

struct perf_map *perf_map_new(void);
void perf_map_free(struct perf_map *map);

/* How many bytes of the file it has taken. */
uint64_t perf_map_length(const struct perf_map *map);

/* Takes the whole lines of `text`, which goes on from that length. Malformed ones are left out. */
void perf_map_add(struct perf_map *map, const char *text, size_t size);

/* The name that `address` had when the file was `size_then` bytes long. If it had none yet, the one
 * that it got later, unless it got several. Else NULL. It lasts as long as the map. */
const char *perf_map_find(const struct perf_map *map, uint64_t address, uint64_t size_then);
