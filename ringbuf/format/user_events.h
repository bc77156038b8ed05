/* What writers and readers share about a program's own events. Files store these numbers and
 * bytes: only ever append. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A payload holds its fields' values one after another, with no padding. */
enum field_type {
    FIELD_INT,    /* 8 bytes */
    FIELD_UINT,   /* 8 bytes */
    FIELD_DOUBLE, /* 8 bytes */
    FIELD_STRING, /* ends with a NUL */
    FIELD_BYTES,  /* 2 bytes of length, and the bytes */
    FIELD_TYPE_COUNT
};

enum { MAX_FIELDS = 32 };

/* A span's place in a distributed trace, as W3C Trace Context gives it. */
struct span_context {
    uint8_t trace_id[16];
    uint8_t span_id[8];
    uint8_t parent_id[8]; /* zeros at the root */
    uint8_t flags;
};

/* What a RING_OWN record is. The comments give the words that it uses. */
enum own_kind {
    OWN_INSTANT,     /* name */
    OWN_BEGIN,       /* name, type */
    OWN_END,         /* name, type */
    OWN_COUNTER,     /* name, first: the value */
    OWN_COUNTER_ADD, /* name, first: the new value, second: the amount */
    OWN_CUSTOM,      /* name, type */
    OWN_HEAP_ALLOC,  /* name, first: address, second: size; a stack */
    OWN_HEAP_FREE,   /* name, first: address */
    OWN_HEAP_RESET,  /* name */
    OWN_TASK_CREATE, /* name: its kind. For all tasks, first: the task, second: the other one */
    OWN_TASK_FORK,
    OWN_TASK_SWITCH, /* type: the task's turn; see OWN_TURN_SLOTS */
    OWN_TASK_WAIT,
    OWN_TASK_READ,
    OWN_TASK_SIGNAL,
    OWN_TASK_RESOLVE,
    OWN_TASK_FAIL,
    OWN_TASK_SHOULD_RESOLVE,
    OWN_SLEEP,
    OWN_WAKE,
    OWN_LABEL,
    OWN_SPAN_CONTEXT,
    OWN_KIND_COUNT,
    OWN_HAS_CLOCK = 64, /* added to the kind */
};

/* The words of a RING_OWN record, whose text is the payload. A name or a type is a struct ring_text
 * that holds the name and a NUL, and for each field a byte for its type, its name and a NUL. */
enum own_word {
    OWN_WORD_KIND,
    OWN_WORD_NAME,
    OWN_WORD_FIRST,
    OWN_WORD_SECOND,
    OWN_WORD_TYPE,
    OWN_WORD_CLOCK,
};

/* One thread's loss can be reported after another has taken up a task that it ran. So writers and
 * readers both count the switches to and from a task, in the slot for its id modulo this. A slot's
 * low 16 bits are that count, the turn. A task that has just got its slot has turn 0, which says
 * nothing. */
enum { OWN_TURN_SLOTS = 4096, OWN_TURN_BITS = 16 };

static inline bool own_slot_holds(uint64_t slot, uint64_t task)
{
    return slot >> OWN_TURN_BITS == task << OWN_TURN_BITS >> OWN_TURN_BITS;
}

/* The slot after a switch to `task`, and after one from it. */
static inline uint64_t own_next_turn(uint64_t slot, uint64_t task)
{
    return task << OWN_TURN_BITS | (own_slot_holds(slot, task) ? (uint16_t)(slot + 1) : 0);
}

static inline uint64_t own_turn_on_leaving(uint64_t slot, uint64_t task)
{
    return task && own_slot_holds(slot, task) ? own_next_turn(slot, task) : slot;
}

/* For a reader that meets a switch to `task`: whether it has missed some before. */
static inline bool own_missed_turn(uint64_t *slot, uint64_t task, uint16_t turn)
{
    bool missed = turn && own_slot_holds(*slot, task) && turn != (uint16_t)(*slot + 1);
    *slot = task << OWN_TURN_BITS | turn;
    return missed;
}
