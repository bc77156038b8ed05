#include "preload/stacks/python/code.h"

#include "preload/stacks/python/lines.h"
#include "preload/stacks/readable.h"
#include "preload/stacks/shared_entries.h"
#include "preload/state/dense_memory.h"
#include "ringbuf/format/checksum.h"
#include "ringbuf/format/runtimes.h"

/* These are the same in every version. */
enum { OBJECT_LENGTH = 16, STRING_HASH = 24, STRING_STATE = 32, BYTES_START = 32 };
enum { STATE_WIDTH_SHIFT = 2, STATE_WIDTH_MASK = 7, STATE_COMPACT = 0x20, STATE_ASCII = 0x40 };

enum { LONGEST_STRING = 1 << 16, LONGEST_LINE_TABLE = 1 << 26, HASH_STEP = 16 };

#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)

/* The characters of a str, or the bytes of a bytes object. */
struct contents {
    uintptr_t start;
    size_t size;
    unsigned width;
};

static inline uint64_t folded_product(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* No step waits for the last. The final one reaches back into the object's header. */
static inline uint64_t hash_of_bytes(uintptr_t start, size_t size)
{
    uint64_t hash = size;
    uint64_t key = GOLDEN;
    for (uintptr_t end = start + size; end > start; end -= HASH_STEP, key += GOLDEN)
        hash += folded_product(python_word(end - HASH_STEP, 0) ^ key,
                               python_word(end - HASH_STEP, HASH_STEP / 2) - key);
    return hash;
}

/* The string's header is readable. Only a subclass's instance is not compact. */
static inline bool find_characters(const struct python_layout *layout, uintptr_t string,
                                   struct contents *found)
{
    unsigned state = (unsigned)python_int(string, STRING_STATE);
    size_t length = python_word(string, OBJECT_LENGTH);
    size_t header = state & STATE_ASCII ? layout->ascii_size : layout->unicode_size;
    unsigned width = state >> STATE_WIDTH_SHIFT & STATE_WIDTH_MASK;
    *found = (struct contents){string + header, length * width, width};
    return state & STATE_COMPACT && (width == 1 || width == 2 || width == 4) &&
           length <= LONGEST_STRING && is_readable(string, header + found->size);
}

/* Python has hashed most names already. 0 if the string cannot be read. */
static inline uint64_t hash_of_string(const struct python_layout *layout, uintptr_t string)
{
    if (!is_readable(string, layout->ascii_size))
        return 0;
    uintptr_t hash = python_word(string, STRING_HASH);
    if (hash != UINTPTR_MAX)
        return hash;
    struct contents characters;
    return find_characters(layout, string, &characters)
               ? hash_of_bytes(characters.start, characters.size)
               : 0;
}

/* At most `wanted` bytes of it. */
static inline bool find_line_table(const struct python_layout *layout, uintptr_t code,
                                   size_t wanted, struct contents *found)
{
    uintptr_t table = python_word(code, layout->code_lines);
    if (!is_readable(table, BYTES_START))
        return false;
    size_t size = python_word(table, OBJECT_LENGTH);
    *found = (struct contents){table + BYTES_START, size < wanted ? size : wanted, 1};
    return is_readable(table, BYTES_START + found->size);
}

static inline uint64_t hash_of_code(const struct python_layout *layout, uintptr_t code,
                                    size_t line_bytes_used)
{
    struct contents lines;
    if (!find_line_table(layout, code, line_bytes_used, &lines))
        return 0;
    uint64_t name = hash_of_string(layout, python_word(code, layout->code_name));
    uint64_t file = hash_of_string(layout, python_word(code, layout->code_file));
    uint64_t first_line = (uint32_t)python_int(code, layout->code_first_line);
    return folded_product(name ^ GOLDEN, file + GOLDEN) + first_line * GOLDEN +
           hash_of_bytes(lines.start, lines.size);
}

static uint32_t character_at(uintptr_t at, unsigned width)
{
    uint32_t character = 0;
    for (unsigned i = 0; i < width; i++)
        character |= (uint32_t)((const uint8_t *)at)[i] << 8 * i;
    return character;
}

static void add_as_utf8(struct text *text, uint32_t character)
{
    char bytes[5] = {0};
    /* Python keeps a byte of a path that is not UTF-8 as a lone surrogate. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        bytes[0] = (char)character;
    } else {
        unsigned further = 1 + (character >= 0x800) + (character >= 0x10000);
        bytes[0] = (char)(0xff80 >> further | character >> 6 * further);
        for (unsigned i = 1; i <= further; i++)
            bytes[i] = (char)(0x80 | (character >> 6 * (further - i) & 0x3f));
    }
    text_add(text, bytes);
}

static ring_ref stored_string(const struct python_layout *layout, uintptr_t string)
{
    struct contents characters;
    if (!is_readable(string, layout->ascii_size) || !find_characters(layout, string, &characters))
        return 0;
    struct text text = borrow_text();
    if (!text.bytes)
        return 0;
    for (size_t at = 0; at < characters.size && !text.overflowed; at += characters.width)
        add_as_utf8(&text, character_at(characters.start + at, characters.width));
    ring_ref entry = shared_text(&text);
    give_back_text(&text);
    return entry;
}

static __attribute__((noinline)) uint32_t learn(struct python_instruction *known,
                                                const struct python_layout *layout, uintptr_t code,
                                                int32_t index)
{
    struct contents table;
    /* A program may compile new code without end, and native frames need room too. */
    if (!tables_have_spare_room() || !find_line_table(layout, code, LONGEST_LINE_TABLE, &table))
        return FRAME_UNKNOWN;
    struct python_line line =
        python_line_of(layout->minor, (const uint8_t *)table.start, table.size,
                       python_int(code, layout->code_first_line), index);
    struct ring_script_frame frame = {
        .function = stored_string(layout, python_word(code, layout->code_name)),
        .file = stored_string(layout, python_word(code, layout->code_file)),
        .line = line.line,
        .kind = FRAME_SCRIPT,
    };
    frame.checksum = ring_entry_checksum(&frame, sizeof frame);
    ring_ref id = frame.function && frame.file ? shared_entry(&frame, sizeof frame, 0, NULL) : 0;
    if (!id)
        return FRAME_UNKNOWN;
    *known = (struct python_instruction){
        .code = code,
        .hash = hash_of_code(layout, code, line.bytes_used),
        .index = index,
        .line_bytes_used = line.bytes_used,
        .frame_id = id,
    };
    return id;
}

uint32_t python_frame_id(struct python_code_cache *cache, const struct python_layout *layout,
                         uintptr_t code, int32_t index)
{
    uint64_t key = code + 2 * (uint64_t)index;
    struct python_instruction *known =
        &cache->instructions[key * GOLDEN >> (64 - PYTHON_CODE_BITS)];
    if (__builtin_expect(known->code == code && known->index == index, 1) &&
        hash_of_code(layout, code, known->line_bytes_used) == known->hash)
        return known->frame_id;
    return learn(known, layout, code, index);
}
