#include "preload/stacks/python/code.h"

#include "preload/stacks/python/lines.h"
#include "preload/stacks/shared_entries.h"
#include "preload/state/dense_memory.h"
#include "ringbuf/format/checksum.h"
#include "ringbuf/format/runtimes.h"
#include "ringbuf/system/invariant.h"

/* These are the same in every version. */
enum { OBJECT_LENGTH = 16, STRING_HASH = 24, STRING_STATE = 32, BYTES_START = 32 };
enum { STATE_WIDTH_SHIFT = 2, STATE_WIDTH_MASK = 7, STATE_COMPACT = 0x20, STATE_ASCII = 0x40 };

enum { LONGEST_STRING = 1 << 13, LONGEST_LINE_TABLE = 1 << 26, HASH_STEP = 16 };

/* The characters of a str. */
struct contents {
    uintptr_t start;
    size_t size;
    unsigned width;
};

/* The string's header is readable. Only a subclass's instance is not compact. */
static bool find_characters(const struct python_layout *layout, uintptr_t string,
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

/* 0 if that fails. `*size` is how much of the object tells it from any other string. */
static ring_ref store_string(const struct python_layout *layout, uintptr_t string, uint16_t *size)
{
    struct contents characters;
    if (!is_readable(string, layout->ascii_size) || !find_characters(layout, string, &characters))
        return 0;
    /* Python has hashed most names already, and keeps that right after the length. */
    bool is_hashed = python_word(string, STRING_HASH) != UINTPTR_MAX;
    uintptr_t end = is_hashed ? string + STRING_STATE : characters.start + characters.size;
    *size = (uint16_t)(end - string);

    struct text text = borrow_text();
    if (!text.bytes)
        return 0;
    for (size_t at = 0; at < characters.size && !text.overflowed; at += characters.width)
        add_as_utf8(&text, character_at(characters.start + at, characters.width));
    ring_ref entry = shared_text(&text);
    give_back_text(&text);
    return entry;
}

static bool find_line(struct python_instruction *instruction, const struct python_layout *layout,
                      int32_t first_line, uint32_t *line)
{
    uintptr_t table = instruction->parts.lines;
    if (!is_readable(table, BYTES_START))
        return false;
    size_t size = python_word(table, OBJECT_LENGTH);
    if (size > LONGEST_LINE_TABLE || !is_readable(table, BYTES_START + size))
        return false;
    struct python_line found = python_line_of(layout->minor, (const uint8_t *)table + BYTES_START,
                                              size, first_line, instruction->index);
    instruction->parts.lines_size = BYTES_START + found.bytes_used;
    *line = found.line;
    return true;
}

static uint64_t hash_step(uintptr_t at, uint64_t key)
{
    unsigned __int128 product =
        (unsigned __int128)(python_word(at, 0) ^ key) * (python_word(at, HASH_STEP / 2) - key);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* From its length on, since its count of references changes. No step waits for the last. */
static inline uint64_t hash_of_object(uintptr_t object, size_t size, uint64_t key)
{
    INVARIANT(size >= OBJECT_LENGTH + HASH_STEP);
    uintptr_t last = object + size - HASH_STEP;
    uint64_t hash = hash_step(last, key);
    for (uintptr_t at = object + OBJECT_LENGTH; at < last; at += HASH_STEP)
        hash += hash_step(at, key += PYTHON_HASH_KEY);
    return hash;
}

__attribute__((always_inline)) static inline uint64_t
hash_of_code(const struct python_parts *parts, const struct python_layout *layout, uintptr_t code)
{
    uint32_t version = python_code_version(layout, code);
    uint64_t hash =
        (uint32_t)python_int(code, layout->code_first_line) +
        hash_of_object(parts->name, parts->name_size, ~PYTHON_HASH_KEY) +
        hash_of_object(parts->file, parts->file_size, PYTHON_HASH_KEY << 1 ^ PYTHON_HASH_KEY) +
        hash_of_object(parts->lines, parts->lines_size, PYTHON_HASH_KEY);
    return version ? hash << 32 | version : hash;
}

static __attribute__((noinline)) bool are_readable(const struct python_parts *parts)
{
    return is_readable(parts->name, parts->name_size) &&
           is_readable(parts->file, parts->file_size) &&
           is_readable(parts->lines, parts->lines_size);
}

static __attribute__((noinline)) bool learn(struct python_instruction *known,
                                            const struct python_layout *layout, uintptr_t code,
                                            int32_t index)
{
    /* It matches no code until it is whole. */
    *known = (struct python_instruction){
        .index = index,
        .parts = {.name = python_word(code, layout->code_name),
                  .file = python_word(code, layout->code_file),
                  .lines = python_word(code, layout->code_lines)},
    };
    struct python_parts *parts = &known->parts;
    int32_t first_line = python_int(code, layout->code_first_line);
    struct ring_script_frame frame = {.kind = FRAME_SCRIPT, .first_line = (uint32_t)first_line};
    /* A program may compile new code without end, and native frames need room too. */
    if (!tables_have_spare_room() || !find_line(known, layout, first_line, &frame.line))
        return false;
    frame.function = store_string(layout, parts->name, &parts->name_size);
    frame.file = store_string(layout, parts->file, &parts->file_size);
    frame.checksum = ring_entry_checksum(&frame, sizeof frame);
    if (!frame.function || !frame.file ||
        !(known->frame_id = shared_entry(&frame, sizeof frame, 0, NULL)))
        return false;
    known->hash = hash_of_code(parts, layout, code);
    known->code = code;
    return true;
}

uint32_t python_check_frame_id(const struct python_code_cache *cache,
                               struct python_instruction *known, const struct python_layout *layout,
                               uintptr_t code, int32_t index)
{
    const struct python_parts *parts = &known->parts;
    bool holds = python_is_instruction(known, code, index) &&
                 parts->name == python_word(code, layout->code_name) &&
                 parts->file == python_word(code, layout->code_file) &&
                 parts->lines == python_word(code, layout->code_lines) &&
                 (known->checked_walk >= cache->first_walk_of_epoch || are_readable(parts)) &&
                 known->hash == hash_of_code(parts, layout, code);
    if (__builtin_expect(!holds, 0) && !learn(known, layout, code, index))
        return FRAME_UNKNOWN;
    known->checked_walk = cache->walk;
    return known->frame_id;
}

void python_keep_id(struct python_code_cache *cache, struct python_lasting_id id)
{
    struct python_lasting_id *place = python_lasting_place(cache, id.code, id.position);
    if (!place->code)
        cache->lasting_places[cache->lasting_count++] = (uint16_t)(place - cache->lasting);
    if (!python_host_watch_block(id.code))
        id.frame_id = 0;
    *place = id;
}
