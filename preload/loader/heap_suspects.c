#include "preload/loader/heap_suspects.h"

#include <limits.h>

#include "preload/loader/symbol_table.h"
#include "preload/system/files.h"
#include "ringbuf/write/tables.h"

static char paths[RING_MAX_TEXT]; /* each ends with a newline */
static _Atomic size_t length;

/* jemalloc, mimalloc and tcmalloc all give pages back and clean up after threads. So does OpenSSL,
 * but each of them also has a call that it lacks. */
enum { GIVES_PAGES_BACK = 1, FOLLOWS_THREADS = 2, HAS_OWN_CALL = 4, ALL_SIGNS = 7 };

static bool completes_signs(const char *import, void *context)
{
    unsigned *signs = context;
    if (text_equals(import, "madvise"))
        *signs |= GIVES_PAGES_BACK;
    else if (text_equals(import, "pthread_key_create"))
        *signs |= FOLLOWS_THREADS;
    else if (text_equals(import, "sched_getcpu") || text_equals(import, "getrusage") ||
             text_equals(import, "sbrk") || text_equals(import, "__sbrk"))
        *signs |= HAS_OWN_CALL;
    return *signs == ALL_SIGNS;
}

static bool is_listed(const char *path)
{
    for (size_t at = 0; at < length; at++) {
        const char *rest = at == 0 || paths[at - 1] == '\n' ? text_after(paths + at, path) : NULL;
        if (rest && *rest == '\n')
            return true;
    }
    return false;
}

void heap_suspects_consider(const struct link_map *module)
{
    if (!module->l_name[0] || sizeof paths - length < PATH_MAX ||
        !module_imports(module, completes_signs, &(unsigned){0}))
        return;
    struct text path = text_in(paths + length, PATH_MAX);
    text_set_absolute_path(&path, module->l_name);
    if (is_listed(path.bytes))
        return;
    text_add(&path, "\n");
    if (!path.overflowed)
        length += path.length;
}

void heap_suspects_note_in(struct ring_writer *ring)
{
    size_t known = length;
    ring_ref stored = ring->header->heap_suspects;
    const struct ring_text *text = stored ? ring_table_at(ring, stored) : NULL;
    ring_ref entry =
        known > (text ? text->length : 0) ? ring_table_add_text(ring, paths, known) : 0;
    if (entry)
        ring->header->heap_suspects = entry;
}
