/* Turns OCaml's messages into events. */
#include "reader/base/containers.h"
#include "reader/sources/ocaml/runtime.h"

/* `text` is NULL for a number that has no name, which then follows `sort`. */
static uint32_t intern(struct runtime *runtime, struct name name, const char *sort, unsigned id)
{
    g_autofree char *numbered = name.text ? NULL : g_strdup_printf("%s_%u", sort, id);
    if (numbered)
        name.text = numbered;
    return trace_intern_name(runtime->trace, &name);
}

static uint32_t intern_collectors(struct runtime *runtime, const char *text, const char *sort,
                                  unsigned id)
{
    return intern(runtime, (struct name){.text = text, .category = CATEGORY_COLLECTOR}, sort, id);
}

static uint32_t intern_histogram(struct runtime *runtime)
{
    struct field fields[HISTOGRAM_BUCKETS];
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        fields[i] = (struct field){histogram_bucket_name(i), FIELD_UINT};
    struct name name = {0, "alloc_histogram", CATEGORY_COLLECTOR, HISTOGRAM_BUCKETS, fields};
    return trace_intern_name(runtime->trace, &name);
}

static uint32_t intern_users(struct runtime *runtime, enum message_type type, unsigned id,
                             bool *is_final)
{
    struct field bytes = {"bytes", FIELD_BYTES};
    g_autofree char *text = events_file_user_name(runtime->file, id);
    *is_final = text != NULL;
    struct name name = {0, text, CATEGORY_PROGRAM, type == MESSAGE_USER_BYTES, &bytes};
    return intern(runtime, name, "user", id);
}

static uint32_t look_up_name(struct runtime *runtime, enum message_type type, unsigned id,
                             bool *is_final)
{
    switch (type) {
    case MESSAGE_LIFECYCLE:
        return intern_collectors(runtime, lifecycle_name(id), "lifecycle", id);
    case MESSAGE_PHASE_BEGIN:
    case MESSAGE_PHASE_END:
        *is_final = runtime->numbering != NUMBERING_UNKNOWN;
        return intern_collectors(runtime, phase_name(id, runtime->numbering), "phase", id);
    case MESSAGE_COUNTER:
        return intern_collectors(runtime, counter_name(id), "counter", id);
    case MESSAGE_HISTOGRAM:
        return intern_histogram(runtime);
    default:
        return intern_users(runtime, type, id, is_final);
    }
}

static uint32_t name_of(struct runtime *runtime, uint64_t header)
{
    void *key = GUINT_TO_POINTER(header_type(header) << 16 | header_id(header));
    void *known;
    if (g_hash_table_lookup_extended(runtime->names, key, NULL, &known))
        return GPOINTER_TO_UINT(known);
    bool is_final = true;
    uint32_t name = look_up_name(runtime, header_type(header), header_id(header), &is_final);
    if (is_final)
        g_hash_table_insert(runtime->names, key, GUINT_TO_POINTER(name));
    return name;
}

static struct event *add_named(struct domain *domain, const struct message *message,
                               struct ocaml_output *output, enum event_kind kind)
{
    struct event *event = domain_add_event(domain, output, kind);
    event->name_id = name_of(domain->runtime, message->header);
    return event;
}

static void add_custom(struct domain *domain, const struct message *message,
                       struct ocaml_output *output, const void *fields, size_t size)
{
    struct event *event = add_named(domain, message, output, EVENT_CUSTOM);
    struct payload *payload = payload_new(event->name_id, fields, size);
    g_ptr_array_add(output->payloads, payload);
    event->payload = payload;
}

static void add_bytes(struct domain *domain, const struct message *message,
                      struct ocaml_output *output)
{
    uint16_t count = (uint16_t)message_byte_count(message);
    g_autoptr(GByteArray) field = g_byte_array_new();
    g_byte_array_append(field, (const uint8_t *)&count, sizeof count);
    g_byte_array_append(field, (const uint8_t *)message->payload, count);
    add_custom(domain, message, output, field->data, field->len);
}

static void add_histogram(struct domain *domain, const struct message *message,
                          struct ocaml_output *output)
{
    size_t buckets = MIN(header_length(message->header) - MESSAGE_HEAD_WORDS, HISTOGRAM_BUCKETS);
    add_custom(domain, message, output, message->payload, buckets * sizeof *message->payload);
}

/* A pause leaves no mark but its end, in one domain's ring, though it silences them all. */
static void add_gaps_of_pause(const struct runtime *runtime, struct ocaml_output *output)
{
    FOR_EACH_POINTER (struct domain, domain, runtime->domains)
        if (domain && domain->thread != NO_ID)
            domain_add_event(domain, output, EVENT_LOST);
}

static void add_lifecycle(struct domain *domain, const struct message *message,
                          struct ocaml_output *output)
{
    struct runtime *runtime = domain->runtime;
    unsigned code = header_id(message->header);
    if (code == LIFECYCLE_START)
        g_hash_table_remove_all(runtime->names);
    if (code == LIFECYCLE_START || code == LIFECYCLE_STOP)
        runtime->stopped = code == LIFECYCLE_STOP;
    if (code == LIFECYCLE_RESUME)
        add_gaps_of_pause(runtime, output);
    add_named(domain, message, output, EVENT_INSTANT);
}

void domain_translate(struct domain *domain, const struct message *message,
                      struct ocaml_output *output)
{
    switch (header_type(message->header)) {
    case MESSAGE_GAP:
        domain_add_event(domain, output, EVENT_LOST)->lost.words = message->payload[0];
        break;
    case MESSAGE_LIFECYCLE:
        add_lifecycle(domain, message, output);
        break;
    case MESSAGE_PHASE_BEGIN:
    case MESSAGE_USER_BEGIN:
        add_named(domain, message, output, EVENT_BEGIN);
        break;
    case MESSAGE_PHASE_END:
    case MESSAGE_USER_END:
        add_named(domain, message, output, EVENT_END);
        break;
    case MESSAGE_COUNTER:
    case MESSAGE_USER_INT:
        add_named(domain, message, output, EVENT_COUNTER)->counter.value =
            (int64_t)message->payload[0];
        break;
    case MESSAGE_HISTOGRAM:
        add_histogram(domain, message, output);
        break;
    case MESSAGE_USER_BYTES:
        add_bytes(domain, message, output);
        break;
    default:
        add_named(domain, message, output, EVENT_INSTANT);
    }
}
