#include "preload/walker/dwarf/eh_frame.h"

enum { HEADER_VERSION = 1, LONGEST_AUGMENTATION = 8 };

/* Both are offsets from the header. */
struct __attribute__((packed)) search_entry {
    int32_t function, record;
};

uintptr_t eh_frame_search(struct byte_range range, uintptr_t header, uintptr_t pc)
{
    struct byte_reader reader = bytes_at(range, header);
    uint64_t version = bytes_unsigned(&reader, 1);
    unsigned section_encoding = bytes_unsigned(&reader, 1);
    unsigned count_encoding = bytes_unsigned(&reader, 1);
    unsigned table_encoding = bytes_unsigned(&reader, 1);
    bytes_pointer(&reader, section_encoding & POINTER_FORMAT_MASK);
    uintptr_t count = bytes_pointer(&reader, count_encoding);
    if (reader.failed || version != HEADER_VERSION ||
        table_encoding != (POINTER_FROM_TABLE | POINTER_S32) ||
        count > (reader.end - reader.at) / sizeof(struct search_entry))
        return 0;

    const struct search_entry *table = (const struct search_entry *)reader.at;
    size_t low = 0;
    size_t high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (header + (uintptr_t)table[middle].function <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low == 0 ? 0 : header + (uintptr_t)table[low - 1].record;
}

static struct byte_reader record_body(struct byte_range range, uintptr_t record)
{
    struct byte_reader reader = bytes_at(range, record);
    uint64_t size = bytes_unsigned(&reader, 4);
    if (size == UINT32_MAX)
        size = bytes_unsigned(&reader, 8);
    return bytes_take(&reader, size);
}

static bool decode_augmentation(const char *letters, struct byte_reader *body, struct fde *fde)
{
    fde->pointer_encoding = POINTER_NATIVE;
    fde->is_signal_frame = false;
    fde->has_augmentation_data = letters[0] == 'z';
    if (!fde->has_augmentation_data)
        return letters[0] == '\0';

    struct byte_reader data = bytes_take(body, bytes_uleb(body));
    for (const char *letter = letters + 1; *letter; letter++) {
        switch (*letter) {
        case 'R':
            fde->pointer_encoding = bytes_unsigned(&data, 1);
            break;
        case 'S':
            fde->is_signal_frame = true;
            break;
        case 'P': /* the personality routine */
            bytes_pointer(&data, bytes_unsigned(&data, 1) & POINTER_FORMAT_MASK);
            break;
        case 'L': /* the encoding of exception tables */
            bytes_unsigned(&data, 1);
            break;
        case 'B': /* aarch64: signed with the second key */
        case 'G': /* aarch64: tagged stack memory */
            break;
        default:
            return false;
        }
    }
    return !data.failed;
}

static bool decode_common_record(struct byte_reader body, struct fde *fde)
{
    uint64_t id = bytes_unsigned(&body, 4);
    uint64_t version = bytes_unsigned(&body, 1);
    if (id != 0 || (version != 1 && version != 3))
        return false;

    const char *letters = (const char *)body.at;
    for (unsigned length = 0; bytes_unsigned(&body, 1) != '\0'; length++)
        if (length == LONGEST_AUGMENTATION)
            return false;
    fde->code_factor = bytes_uleb(&body);
    fde->data_factor = bytes_sleb(&body);
    fde->return_register = version == 1 ? bytes_unsigned(&body, 1) : bytes_uleb(&body);
    if (body.failed || !decode_augmentation(letters, &body, fde))
        return false;
    fde->common_program = body;
    return !body.failed;
}

bool eh_frame_decode(struct byte_range range, uintptr_t record, struct fde *fde)
{
    struct byte_reader body = record_body(range, record);
    uintptr_t common_record = body.at;
    common_record -= bytes_unsigned(&body, 4);
    if (body.failed || !decode_common_record(record_body(range, common_record), fde))
        return false;

    fde->code.start = bytes_pointer(&body, fde->pointer_encoding);
    fde->code.end =
        fde->code.start + bytes_pointer(&body, fde->pointer_encoding & POINTER_FORMAT_MASK);
    if (fde->has_augmentation_data)
        bytes_take(&body, bytes_uleb(&body));
    fde->program = body;
    return !body.failed;
}
