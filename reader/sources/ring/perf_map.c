#include "reader/sources/ring/perf_map.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* A line is listed in each region that it touches, so its size must have a limit. */
enum { REGION_BITS = 16, LARGEST_CODE = 16 << 20 };

struct line {
    uint64_t start, size;
    uint64_t position; /* in the file */
    const char *name;
};

struct perf_map {
    GHashTable *regions; /* their number -> GArray of struct line, in the file's order */
    GStringChunk *names;
    uint64_t length;
};

struct perf_map *perf_map_new(void)
{
    struct perf_map *map = g_new0(struct perf_map, 1);
    map->regions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    map->names = g_string_chunk_new(1 << 16);
    return map;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    g_hash_table_unref(map->regions);
    g_string_chunk_free(map->names);
    g_free(map);
}

uint64_t perf_map_length(const struct perf_map *map)
{
    return map->length;
}

static void add_line(struct perf_map *map, char *text)
{
    struct line line = {.position = map->length};
    line.start = g_ascii_strtoull(text, &text, 16);
    line.size = g_ascii_strtoull(text, &text, 16);
    if (*text != ' ' || line.size > LARGEST_CODE || line.start + line.size <= line.start ||
        !*g_strstrip(text))
        return;
    line.name = g_string_chunk_insert_const(map->names, text);
    uint64_t last = (line.start + line.size - 1) >> REGION_BITS;
    for (uint64_t number = line.start >> REGION_BITS; number <= last; number++) {
        GArray *region = g_hash_table_lookup(map->regions, GSIZE_TO_POINTER(number));
        if (!region) {
            region = g_array_new(false, false, sizeof line);
            g_hash_table_insert(map->regions, GSIZE_TO_POINTER(number), region);
        }
        g_array_append_val(region, line);
    }
}

void perf_map_add(struct perf_map *map, const char *text, size_t size)
{
    const char *text_end = text + size;
    for (const char *end; (end = memchr(text, '\n', (size_t)(text_end - text))); text = end + 1) {
        g_autofree char *line = g_strndup(text, (size_t)(end - text));
        add_line(map, line);
        map->length += (size_t)(end - text) + 1;
    }
}

const char *perf_map_find(const struct perf_map *map, uint64_t address, uint64_t size_then)
{
    const GArray *region =
        g_hash_table_lookup(map->regions, GSIZE_TO_POINTER(address >> REGION_BITS));
    const char *later = NULL;
    bool has_several = false;
    for (guint i = region ? region->len : 0; i-- > 0;) {
        const struct line *line = &g_array_index(region, struct line, i);
        if (address - line->start >= line->size)
            continue;
        if (line->position < size_then)
            return line->name;
        has_several |= later && later != line->name;
        later = line->name;
    }
    return has_several ? NULL : later;
}
