#include "reader/tracefile/user_events.h"

#include "reader/tracefile/record.h"

enum payload_form { NO_PAYLOAD, PLAIN_PAYLOAD, CLOCKED_PAYLOAD };

void user_event_encode(struct byte_buffer *section, struct event *event)
{
    const struct payload *payload = event->payload;
    event->payload = NULL;
    if (event_has_name(event))
        buffer_add_number(section, event->name_id);
    if (!payload) {
        buffer_add_number(section, NO_PAYLOAD);
        return;
    }
    buffer_add_number(section, payload->has_clock ? CLOCKED_PAYLOAD : PLAIN_PAYLOAD);
    field_add_id(section, payload->type);
    buffer_add_number(section, payload->size);
    buffer_add_bytes(section, payload->bytes, payload->size);
    if (payload->has_clock)
        buffer_add_number(section, payload->clock_ns);
}

bool user_event_decode(struct byte_cursor *section, const struct file_ids *ids, struct event *event,
                       GPtrArray *payloads)
{
    event->payload = NULL;
    if (event_has_name(event) && !translate_id(ids->names, take_number(section), &event->name_id))
        return false;
    uint64_t form = take_number(section);
    if (form == NO_PAYLOAD)
        return !*section->overrun;

    uint32_t type = field_take_id(section, ids->names);
    struct byte_cursor bytes = take_bytes(section, take_number(section));
    if (form > CLOCKED_PAYLOAD || cursor_left(&bytes) > MAX_PAYLOAD_BYTES)
        return false;
    struct payload *payload = payload_new(type, bytes.at, cursor_left(&bytes));
    payload->has_clock = form == CLOCKED_PAYLOAD;
    payload->clock_ns = payload->has_clock ? take_number(section) : 0;
    g_ptr_array_add(payloads, payload);
    event->payload = payload;
    return !*section->overrun;
}
