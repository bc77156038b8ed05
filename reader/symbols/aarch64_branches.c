#include <elf.h>
#include <string.h>

#include "reader/symbols/branches.h"

enum { WIDTH = 4 };

static uint32_t word_at(struct code_bytes code, size_t offset)
{
    uint32_t word;
    memcpy(&word, code.bytes + offset, sizeof word);
    return word;
}

static uint64_t signed_field(uint32_t word, unsigned lowest, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (((word >> lowest) & (2 * sign - 1)) ^ sign) - sign;
}

static struct branch read_call(struct code_bytes code)
{
    uint32_t word = code.size >= WIDTH ? word_at(code, code.size - WIDTH) : 0;
    if ((word & 0xfc000000) != 0x94000000) /* bl */
        return (struct branch){.kind = BRANCH_COMPUTED};
    uint64_t address = code.address + code.size - WIDTH;
    return (struct branch){BRANCH_DIRECT, address, address + WIDTH * signed_field(word, 0, 26)};
}

/* Only the first use that compilers make at once: to copy, store or test x0. */
static bool takes_pointer(struct code_bytes code)
{
    uint32_t word = code.size >= WIDTH ? word_at(code, 0) : 0;
    return (word & 0xffffffe0) == 0xaa0003e0 || /* mov */
           (word & 0xfec0001f) == 0xf8000000 || /* str and stur */
           (word & 0xfe00001f) == 0xb4000000;   /* cbz and cbnz */
}

/* adrp x16, PAGE; ldr x17, [x16, OFFSET]. A `bti c` may come first. */
static uint64_t read_stub(struct code_bytes code)
{
    if (code.size < (size_t)3 * WIDTH)
        return 0;
    size_t at = word_at(code, 0) == 0xd503245f ? WIDTH : 0;
    uint32_t page = word_at(code, at), load = word_at(code, at + WIDTH);
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = signed_field(page, 5, 19) << 2 | (page >> 29 & 3);
    return ((((code.address + at) >> 12) + pages) << 12) + (uint64_t)(load >> 10 & 0xfff) * 8;
}

/* A switch adds an entry of its table to an address, and jumps to the sum. */
static bool is_switch(uint32_t before, uint32_t jump)
{
    return (before & 0xff000000) == 0x8b000000 && (before & 31) == (jump >> 5 & 31);
}

static void find_exits(struct code_bytes function, GArray *exits)
{
    uint32_t before = 0;
    for (size_t at = 0; at + WIDTH <= function.size; at += WIDTH) {
        uint32_t word = word_at(function, at);
        struct branch jump = {BRANCH_DIRECT, function.address + at, function.address};
        if ((word & 0xfc000000) == 0x14000000) /* b */
            jump.target = jump.address + WIDTH * signed_field(word, 0, 26);
        else if ((word & 0xfffffc1f) == 0xd61f0000 && !is_switch(before, word)) /* br */
            jump.kind = BRANCH_COMPUTED;
        if (jump.kind == BRANCH_COMPUTED || jump.target - function.address >= function.size)
            g_array_append_val(exits, jump);
        before = word;
    }
}

const struct branch_reader aarch64_branches = {
    .read_call = read_call,
    .takes_pointer = takes_pointer,
    .read_stub = read_stub,
    .find_exits = find_exits,
    .jump_slot = R_AARCH64_JUMP_SLOT,
    .global_data = R_AARCH64_GLOB_DAT,
    .relative = R_AARCH64_RELATIVE,
    .chosen_at_load = R_AARCH64_IRELATIVE,
};
