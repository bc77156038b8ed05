#include "reader/model/names.h"

#include "reader/model/trace.h"

/* Its strings are interned, so their addresses stand for them. */
static char *key_of(const struct name *name)
{
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%p %d", (const void *)name->text, name->category);
    for (uint32_t i = 0; i < name->field_count; i++)
        g_string_append_printf(key, " %p %d", (const void *)name->fields[i].name,
                               name->fields[i].type);
    return g_string_free(key, false);
}

uint32_t trace_intern_name(struct trace *trace, const struct name *name)
{
    struct name *copy = g_malloc(sizeof *copy + name->field_count * sizeof *copy->fields);
    *copy = *name;
    copy->id = trace->names->len;
    copy->text = trace_keep_string(trace, name->text);
    copy->fields = (struct field *)(copy + 1);
    for (uint32_t i = 0; i < name->field_count; i++)
        copy->fields[i] =
            (struct field){trace_keep_string(trace, name->fields[i].name), name->fields[i].type};

    char *key = key_of(copy);
    const struct name *known = g_hash_table_lookup(trace->names_by_key, key);
    if (known) {
        g_free(key);
        g_free(copy);
        return known->id;
    }
    g_ptr_array_add(trace->names, copy);
    g_hash_table_insert(trace->names_by_key, key, copy);
    trace->has_user_events = true;
    return copy->id;
}

const char *name_category_name(enum name_category category)
{
    return category == CATEGORY_COLLECTOR ? "collector" : "program";
}
