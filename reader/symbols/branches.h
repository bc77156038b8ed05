/* Reads calls and jumps from a processor's machine code. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct branch {
    enum { BRANCH_COMPUTED, BRANCH_DIRECT, BRANCH_BY_SLOT } kind;
    uint64_t address; /* of the instruction */
    uint64_t target;  /* or the address of the slot that holds it */
};

struct reference {
    uint64_t address; /* or 0 */
    bool is_jump;
};

struct code_bytes {
    const uint8_t *bytes;
    uint64_t address;
    size_t size;
};

enum { LONGEST_CALL = 6, LONGEST_STUB = 24, BYTES_AFTER_CALL = 96 };

enum callee_kind { CALLEE_PLAIN, CALLEE_MAY_FREE, CALLEE_NEVER_RETURNS };

struct callees {
    enum callee_kind (*kind_before)(const void *state, uint64_t return_address);
    const void *state;
};

struct branch_reader {
    /* The call that `code` ends with. Read backwards, a computed one may pass for another. */
    struct branch (*read_call)(struct code_bytes code);
    /* Whether the code that follows a call is seen to use a result of a pointer's size. */
    bool (*takes_pointer)(struct code_bytes code);
    /* Whether the function is seen to have a way to return without the pointer that this call gave
     * it, having neither freed it nor stored it through another. May be NULL. */
    bool (*drops_result)(struct code_bytes function, uint64_t return_address,
                         const struct callees *callees);
    /* The slot through which the PLT's entry at the start of `code` jumps, or 0. */
    uint64_t (*read_stub)(struct code_bytes code);
    /* Appends a struct branch for each jump that may leave the function. */
    void (*find_exits)(struct code_bytes function, GArray *exits);
    /* What the bytes that end at `offset` would refer to, if they were an instruction other than a
     * call. NULL where it takes more than one to form an address. */
    struct reference (*read_reference)(struct code_bytes code, size_t offset);
    /* The types of relocations. */
    uint32_t jump_slot, global_data, relative, chosen_at_load;
};

/* The first is only in a build that has Zydis. */
extern const struct branch_reader x86_64_branches, aarch64_branches;
