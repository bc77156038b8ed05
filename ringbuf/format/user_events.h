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

/* What a RING_USER_EVENT record is. The comments give the words that it uses. */
enum user_event_kind {
    USER_INSTANT,     /* name */
    USER_BEGIN,       /* name, type */
    USER_END,         /* name, type */
    USER_COUNTER,     /* name, first: the value */
    USER_COUNTER_ADD, /* name, first: the new value, second: the amount */
    USER_CUSTOM,      /* name, type */
    USER_HEAP_ALLOC,  /* name, first: address, second: size; a stack */
    USER_HEAP_FREE,   /* name, first: address */
    USER_HEAP_RESET,  /* name */
    USER_TASK_CREATE, /* name: its kind. For all tasks, first: the task, second: the other one */
    USER_TASK_FORK,
    USER_TASK_SWITCH, /* type: the task's turn; see USER_TURN_SLOTS */
    USER_TASK_WAIT,
    USER_TASK_READ,
    USER_TASK_SIGNAL,
    USER_TASK_RESOLVE,
    USER_TASK_FAIL,
    USER_TASK_SHOULD_RESOLVE,
    USER_SLEEP,
    USER_WAKE,
    USER_LABEL,
    USER_SPAN_CONTEXT,
    USER_KIND_COUNT,
    USER_HAS_CLOCK = 64, /* added to the kind */
};

/* The words of a RING_USER_EVENT record, whose text is the payload. A name or a type is a struct
 * ring_text that holds the name and a NUL, and for each field a byte for its type, its name and a
 * NUL. */
enum own_word {
    USER_WORD_KIND,
    USER_WORD_NAME,
    USER_WORD_FIRST,
    USER_WORD_SECOND,
    USER_WORD_TYPE,
    USER_WORD_CLOCK,
};

/* In a forked child, a name without fields is followed by this, for the counter that it may be. */
struct __attribute__((packed)) inherited_counter {
    uint8_t mark; /* INHERITED_COUNTER_MARK, which is no field's type */
    int64_t value;
    char nul;
};
enum { INHERITED_COUNTER_MARK = 0xff };

/* One thread's loss can be reported after another has taken up a task that it ran. So writers and
 * readers both count the switches to and from a task, in the slot for its id modulo this. A slot's
 * low 16 bits are that count, the turn. A task that has just got its slot has turn 0, which says
 * nothing. */
enum { USER_TURN_SLOTS = 4096, USER_TURN_BITS = 16 };

static inline bool own_slot_holds(uint64_t slot, uint64_t task)
{
    return slot >> USER_TURN_BITS == task << USER_TURN_BITS >> USER_TURN_BITS;
}

/* The slot after a switch to `task`, and after one from it. */
static inline uint64_t own_next_turn(uint64_t slot, uint64_t task)
{
    return task << USER_TURN_BITS | (own_slot_holds(slot, task) ? (uint16_t)(slot + 1) : 0);
}

static inline uint64_t own_turn_on_leaving(uint64_t slot, uint64_t task)
{
    return task && own_slot_holds(slot, task) ? own_next_turn(slot, task) : slot;
}

/* For a reader that meets a switch to `task`: whether it has missed some before. */
static inline bool own_missed_turn(uint64_t *slot, uint64_t task, uint16_t turn)
{
    bool missed = turn && own_slot_holds(*slot, task) && turn != (uint16_t)(*slot + 1);
    *slot = task << USER_TURN_BITS | turn;
    return missed;
}
