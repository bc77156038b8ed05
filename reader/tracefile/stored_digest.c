#include "reader/tracefile/stored_digest.h"

static const struct index_entry *find_chunk(const struct chunk_index *index, enum chunk_kind kind)
{
    for (unsigned i = 0; i < index->entries->len; i++)
        if (g_array_index(index->entries, struct index_entry, i).header.kind == kind)
            return &g_array_index(index->entries, struct index_entry, i);
    return NULL;
}

static GArray *load_figures(const struct chunk_index *index, const struct index_entry *entry)
{
    GArray *figures = g_array_new(false, false, sizeof(uint64_t));
    struct chunk chunk = {0};
    struct byte_buffer scratch = {0};
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    bool invalid = chunk_index_load(index, entry, &chunk, decompressor, &scratch);
    struct byte_cursor cursor = cursor_over(&chunk.sections[SECTION_FIGURES], &invalid);
    /* Each takes at least a byte. */
    g_array_set_size(figures, (unsigned)cursor_left(&cursor));
    unsigned count = 0;
    while (cursor_left(&cursor))
        g_array_index(figures, uint64_t, count++) = take_number(&cursor);
    ZSTD_freeDCtx(decompressor);
    buffer_clear(&scratch);
    chunk_clear(&chunk);
    return g_array_set_size(figures, invalid ? 0 : count);
}

bool file_has_digest(const struct chunk_index *index)
{
    return find_chunk(index, CHUNK_DIGEST_FIGURES) != NULL;
}

GArray *stored_digest_figures(const struct chunk_index *index, uint64_t version)
{
    const struct index_entry *entry = find_chunk(index, CHUNK_DIGEST_FIGURES);
    if (!entry || !find_chunk(index, CHUNK_DIGEST_EVENTS))
        return NULL;
    g_autoptr(GArray) figures = load_figures(index, entry);
    if (!figures->len || g_array_index(figures, uint64_t, 0) != version ||
        !chunk_index_is_intact(index))
        return NULL;
    return g_steal_pointer(&figures);
}
