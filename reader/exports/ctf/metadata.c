#include "reader/exports/ctf/metadata.h"

#include <inttypes.h>

#include "reader/base/text.h"
#include "reader/base/units.h"

struct ctf_classes {
    GPtrArray *shapes; /* struct ctf_shape, by id */
    GHashTable *ids;   /* by shape */
};

static guint hash_shape(const void *key)
{
    const struct ctf_shape *shape = key;
    guint hash = shape->kind;
    for (unsigned i = 0; i < shape->count; i++)
        hash = hash * 31 + g_direct_hash(shape->fields[i].name) + shape->fields[i].size;
    return hash;
}

static gboolean same_shape(const void *left, const void *right)
{
    const struct ctf_shape *a = left;
    const struct ctf_shape *b = right;
    bool same = a->kind == b->kind && a->count == b->count;
    for (unsigned i = 0; same && i < a->count; i++)
        same = a->fields[i].name == b->fields[i].name && a->fields[i].type == b->fields[i].type &&
               a->fields[i].size == b->fields[i].size;
    return same;
}

struct ctf_classes *ctf_classes_new(struct owner *owner)
{
    struct ctf_classes *classes = owned_new(owner, struct ctf_classes);
    classes->shapes = owned_pointers(owner, g_free);
    classes->ids = owned_table(owner, hash_shape, same_shape, NULL, NULL);
    return classes;
}

unsigned ctf_class_of(struct ctf_classes *classes, const struct ctf_shape *shape)
{
    void *id;
    if (g_hash_table_lookup_extended(classes->ids, shape, NULL, &id))
        return GPOINTER_TO_UINT(id);
    struct ctf_shape *copy = g_memdup2(shape, sizeof *shape);
    g_hash_table_insert(classes->ids, copy, GUINT_TO_POINTER(classes->shapes->len));
    g_ptr_array_add(classes->shapes, copy);
    return classes->shapes->len - 1;
}

static void declare_label(GString *text, const char *raw, unsigned value)
{
    g_autofree char *safe = text_safe(raw);
    g_string_append(text, "    \"");
    for (const char *at = safe; *at; at++) {
        if (*at == '"' || *at == '\\')
            g_string_append_c(text, '\\');
        g_string_append_c(text, *at);
    }
    g_string_append_printf(text, "\" = %u,\n", value);
}

static void declare_types(GString *text, const struct trace *trace)
{
    for (unsigned bits = 8; bits <= 64; bits += bits == 8 ? 8 : 16)
        g_string_append_printf(
            text,
            "typealias integer { size = %u; align = 8; } := u%u;\n"
            "typealias integer { size = %u; align = 8; signed = true; } := s%u;\n"
            "typealias integer { size = %u; align = 8; base = 16; } := x%u;\n",
            bits, bits, bits, bits, bits, bits);
    g_string_append(text,
                    "typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := f64;\n"
                    "\ntypealias enum : u8 {\n");
    for (unsigned call = 0; call < CALL_COUNT; call++)
        declare_label(text, trace_call_name(call), call);
    g_string_append(text, "} := call8;\n");
    if (!trace->names->len)
        return;
    g_string_append(text, "\ntypealias enum : u16 {\n");
    for (unsigned id = 0; id < MIN(trace->names->len, CTF_MOST_NAMES); id++)
        declare_label(text, trace_name(trace, id)->text, id);
    g_string_append(text, "} := name16;\n");
}

static void declare_stream(GString *text, int64_t wall_offset_ns)
{
    int64_t second_ns = (int64_t)SECOND_NS;
    int64_t nanoseconds = (wall_offset_ns % second_ns + second_ns) % second_ns;
    g_string_append_printf(
        text,
        "\ntrace {\n"
        "    major = 1; minor = 8; byte_order = le;\n"
        "    packet.header := struct { x32 magic; };\n"
        "};\n\n"
        "env { tracer_name = \"libtrace\"; };\n\n"
        "clock {\n"
        "    name = monotonic; freq = 1000000000; absolute = true;\n"
        "    offset_s = %" PRId64 "; offset = %" PRId64 ";\n"
        "};\n"
        "typealias integer { size = 32; align = 8; map = clock.monotonic.value; } := time32;\n"
        "typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := time64;\n\n"
        "stream {\n"
        "    packet.context := struct {\n"
        "        time64 timestamp_begin; time64 timestamp_end;\n"
        "        u32 content_size; u32 packet_size; u64 events_discarded;\n"
        "        s32 pid; s32 tid;\n"
        "    };\n"
        "    event.header := struct { u16 id; time32 timestamp; };\n"
        "};\n\n",
        (wall_offset_ns - nanoseconds) / second_ns, nanoseconds);
}

/* Readers hide the first underscore, which keeps a name from being a keyword. */
static const char *new_identifier(GHashTable *taken, const char *raw)
{
    GString *name = g_string_new("_");
    for (; *raw; raw++)
        g_string_append_c(name, g_ascii_isalnum(*raw) ? *raw : '_');
    while (name->len == 1 || g_hash_table_contains(taken, name->str))
        g_string_append_c(name, '_');
    char *identifier = g_string_free(name, false);
    g_hash_table_add(taken, identifier);
    return identifier;
}

static void declare_class(GString *text, const struct ctf_shape *shape, unsigned id)
{
    static const char *const types[] = {
        [CTF_UNSIGNED] = "u",    [CTF_SIGNED] = "s",  [CTF_ADDRESS] = "x", [CTF_DOUBLE] = "f",
        [CTF_STRING] = "string", [CTF_CALL] = "call", [CTF_NAME] = "name",
    };
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_string_append_printf(text, "event { name = \"%s\"; id = %u; fields := struct {",
                           event_kind_name(shape->kind), id);
    for (const struct ctf_field *field = shape->fields; field < shape->fields + shape->count;
         field++) {
        g_string_append_printf(text, " %s", types[field->type]);
        if (field->size)
            g_string_append_printf(text, "%u", 8 * field->size);
        g_string_append_printf(text, " %s;", new_identifier(taken, field->name));
    }
    g_string_append(text, " }; };\n");
}

char *ctf_metadata(const struct ctf_classes *classes, const struct trace *trace,
                   int64_t wall_offset_ns)
{
    GString *text = g_string_new("/* CTF 1.8 */\n\n");
    declare_types(text, trace);
    declare_stream(text, wall_offset_ns);
    for (unsigned id = 0; id < classes->shapes->len; id++)
        declare_class(text, g_ptr_array_index(classes->shapes, id), id);
    return g_string_free(text, false);
}
