#include "preload/stacks/shared_entries.h"

#include "preload/state/id_index.h"
#include "preload/state/process.h"
#include "preload/system/memory.h"
#include "ringbuf/format/checksum.h"
#include "ringbuf/format/stored_stack.h"
#include "ringbuf/write/tables.h"

typedef uint32_t __attribute__((may_alias)) word;

struct words {
    const word *first;
    size_t count;
};

static struct id_index index_by_content;

/* Whoever finds it taken makes another, and the last to be given back stays. */
static _Atomic(struct ring_text *) spare_text;

void shared_entries_start_process(void)
{
    index_by_content.table = NULL;
    spare_text = NULL;
}

static bool starts_with(uint32_t entry, uint64_t sought)
{
    const struct words *words = (const struct words *)sought;
    const word *stored = ring_table_at(&process->ring, entry);
    size_t same = 0;
    while (same < words->count && stored[same] == words->first[same])
        same++;
    return same == words->count;
}

ring_ref shared_entry(const void *bytes, size_t size, size_t spare, bool *is_new)
{
    const struct words words = {bytes, size / sizeof(word)};
    uint64_t hash = size;
    for (size_t i = 0; i < words.count; i++)
        hash = ring_mix(hash, words.first[i]);
    ring_ref entry = id_index_find(&index_by_content, hash, starts_with, (uintptr_t)&words);
    if (entry)
        return entry;

    entry = ring_table_add(&process->ring, size + spare, RING_TABLE_UNIT);
    if (!entry)
        return 0;
    memcpy(ring_table_at(&process->ring, entry), bytes, size);
    if (id_index_make_room(&index_by_content))
        id_index_add(&index_by_content, hash, entry);
    if (is_new)
        *is_new = true;
    return entry;
}

struct text borrow_text(void)
{
    struct ring_text *room = atomic_exchange(&spare_text, NULL);
    if (!room)
        room = private_memory(sizeof *room + PATH_MAX);
    return room ? text_in(room->bytes, PATH_MAX) : (struct text){0};
}

static struct ring_text *room_of(const struct text *text)
{
    return (struct ring_text *)(text->bytes - offsetof(struct ring_text, bytes));
}

void give_back_text(const struct text *text)
{
    if (text->bytes)
        spare_text = room_of(text);
}

ring_ref shared_text(const struct text *text)
{
    struct ring_text *room = room_of(text);
    size_t length = text->length;
    *room = (struct ring_text){.length = (uint16_t)length};
    room->checksum = ring_entry_checksum(room, sizeof *room + length);
    while (length % sizeof(word))
        room->bytes[length++] = '\0';
    return shared_entry(room, sizeof *room + length, 0, NULL);
}
