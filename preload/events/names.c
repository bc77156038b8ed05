#include "preload/events/names.h"

#include <sys/mman.h>

#include "ringbuf/system/placement.h"
#include "ringbuf/system/syscall.h"
#include "ringbuf/write/tables.h"

_Static_assert((int)LIBTRACE_MAX_FIELDS == MAX_FIELDS && (int)LIBTRACE_INT == FIELD_INT &&
                   (int)LIBTRACE_UINT == FIELD_UINT && (int)LIBTRACE_DOUBLE == FIELD_DOUBLE &&
                   (int)LIBTRACE_STRING == FIELD_STRING && (int)LIBTRACE_BYTES == FIELD_BYTES,
               "the header's numbers are written to the ring as they are");

_Atomic(struct registry *) registry;
_Atomic uint32_t names_registered;

/* What the program passed. */
struct definition {
    const char *name;
    const struct libtrace_field *fields;
    size_t count;
};

/* Mapped at the first name, so that a program with none has no room taken for them. */
static bool ensure_registry(void)
{
    if (registry)
        return true;
    long mapped =
        SYSCALL(mmap, placement_take(sizeof(struct registry), 0), sizeof(struct registry),
                PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (syscall_failed(mapped))
        return false;
    SYSCALL(madvise, mapped, sizeof(struct registry), MADV_NOHUGEPAGE);
    struct registry *none = NULL;
    if (!atomic_compare_exchange_strong(&registry, &none, (struct registry *)mapped))
        SYSCALL(munmap, mapped, sizeof(struct registry));
    return true;
}

static int check_name(const char *name)
{
    if (!name || !*name)
        return -EINVAL;
    return strnlen(name, LIBTRACE_MAX_NAME_LENGTH + 1) > LIBTRACE_MAX_NAME_LENGTH ? -ENAMETOOLONG
                                                                                  : 0;
}

static int check_field(const struct libtrace_field *fields, size_t index)
{
    int error = check_name(fields[index].name);
    for (size_t i = 0; !error && i < index; i++)
        error = strcmp(fields[i].name, fields[index].name) == 0 ? -EINVAL : 0;
    return (unsigned)fields[index].type < FIELD_TYPE_COUNT ? error : -EINVAL;
}

static int check_definition(const struct definition *definition)
{
    if (definition->count > MAX_FIELDS)
        return -E2BIG;
    int error = definition->count && !definition->fields ? -EINVAL : check_name(definition->name);
    for (size_t i = 0; !error && i < definition->count; i++)
        error = check_field(definition->fields, i);
    return error;
}

static uint32_t hash_of(const char *name)
{
    uint32_t hash = 2166136261;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)*name) * 16777619;
    return hash;
}

static bool is_same(const struct registered_name *known, const struct definition *definition)
{
    const char *at = registry->descriptions + known->description;
    if (known->field_count != definition->count || strcmp(at, definition->name) != 0)
        return false;
    for (size_t i = 0; i < definition->count; i++) {
        at += strlen(at) + 1;
        if (*at++ != (char)definition->fields[i].type ||
            strcmp(at, definition->fields[i].name) != 0)
            return false;
    }
    return true;
}

/* Takes `amount` from a stock of `limit`, and gives where that starts. */
static bool reserve(_Atomic uint32_t *used, uint32_t amount, uint32_t limit, uint32_t *start)
{
    *start = atomic_load(used);
    do {
        if (amount > limit - *start)
            return false;
    } while (!atomic_compare_exchange_weak(used, start, *start + amount));
    return true;
}

static void describe(struct registered_name *entry, const struct definition *definition)
{
    char *at = stpcpy(registry->descriptions + entry->description, definition->name) + 1;
    entry->field_count = (uint8_t)definition->count;
    for (size_t i = 0; i < definition->count; i++) {
        entry->field_types[i] = (uint8_t)definition->fields[i].type;
        *at++ = (char)definition->fields[i].type;
        at = stpcpy(at, definition->fields[i].name) + 1;
    }
}

static libtrace_event add_entry(const struct definition *definition)
{
    uint32_t size = (uint32_t)strlen(definition->name) + 1;
    for (size_t i = 0; i < definition->count; i++)
        size += 1 + (uint32_t)strlen(definition->fields[i].name) + 1;

    uint32_t description;
    uint32_t index;
    if (!reserve(&registry->description_bytes_used, size, DESCRIPTION_BYTES, &description) ||
        !reserve(&names_registered, 1, LIBTRACE_MAX_NAMES, &index))
        return -ENOSPC;
    struct registered_name *entry = &registry->names[index];
    entry->description = description;
    entry->description_size = size;
    describe(entry, definition);
    return (libtrace_event)index + 1;
}

libtrace_event names_register(const char *name, const struct libtrace_field *fields, size_t count)
{
    const struct definition definition = {name, fields, count};
    int error = check_definition(&definition);
    if (error || !ensure_registry())
        return error ? error : -ENOMEM;

    /* Of two threads that add the same name at once, one leaves its entry unused. */
    libtrace_event added = 0;
    for (uint32_t at = hash_of(name);; at++) {
        _Atomic uint16_t *slot = &registry->slots[at % NAME_SLOTS];
        uint16_t known = atomic_load(slot);
        if (!known) {
            added = added ? added : add_entry(&definition);
            if (added < 0 || atomic_compare_exchange_strong(slot, &known, (uint16_t)added))
                return added;
        }
        if (is_same(name_of(known), &definition))
            return known;
    }
}

/* The ring may wrap before a reader has seen where the child's own additions began. */
static ring_ref put_with_inherited_value(const struct registered_name *name)
{
    char text[LIBTRACE_MAX_NAME_LENGTH + 1 + sizeof(struct inherited_counter)];
    libtrace_event event = (libtrace_event)(name - registry->names) + 1;
    struct inherited_counter inherited = {INHERITED_COUNTER_MARK, (int64_t)*total_of(event), 0};
    memcpy(text, registry->descriptions + name->description, name->description_size);
    memcpy(text + name->description_size, &inherited, sizeof inherited);
    return ring_table_add_text(&process->ring, text, name->description_size + sizeof inherited);
}

ring_ref name_put_in_ring(struct registered_name *name)
{
    ring_ref entry =
        process->ring.header->identity.forked_from && !name->field_count
            ? put_with_inherited_value(name)
            : ring_table_add_text(&process->ring, registry->descriptions + name->description,
                                  name->description_size);
    if (entry)
        name->in_ring = process_generation << 32 | entry;
    return entry;
}
