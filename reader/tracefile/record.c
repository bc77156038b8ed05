#include "reader/tracefile/record.h"

#include <string.h>

#include "reader/tracefile/file_ids.h"

void record_add(struct byte_buffer *records, enum record_tag tag, struct byte_buffer *fields)
{
    buffer_add_number(records, tag);
    buffer_add_number(records, buffer_size(fields));
    buffer_add_bytes(records, fields->start, buffer_size(fields));
    fields->at = fields->start;
}

void field_add_id(struct byte_buffer *fields, uint32_t id)
{
    buffer_add_number(fields, id == NO_ID ? 0 : id + 1);
}

void field_add_signed(struct byte_buffer *fields, int64_t number)
{
    buffer_add_number(fields, zigzag((uint64_t)number));
}

void field_add_text(struct byte_buffer *fields, const char *text)
{
    size_t length = text ? strnlen(text, MAX_TEXT_BYTES) : 0;
    buffer_add_number(fields, text ? length + 1 : 0);
    buffer_add_bytes(fields, text, length);
}

uint64_t field_take_number(struct byte_cursor *fields)
{
    return cursor_left(fields) ? take_number(fields) : 0;
}

int64_t field_take_signed(struct byte_cursor *fields)
{
    return (int64_t)unzigzag(field_take_number(fields));
}

uint32_t field_take_id(struct byte_cursor *fields, const GArray *ids)
{
    uint64_t stored = field_take_number(fields);
    uint32_t id = NO_ID;
    if (stored && !translate_id(ids, stored - 1, &id))
        *fields->overrun = true;
    return id;
}

char *field_take_text(struct byte_cursor *fields)
{
    uint64_t stored = field_take_number(fields);
    if (!stored)
        return NULL;
    if (stored - 1 > MAX_TEXT_BYTES) {
        *fields->overrun = true;
        return NULL;
    }
    struct byte_cursor text = take_bytes(fields, stored - 1);
    return g_strndup((const char *)text.at, cursor_left(&text));
}
