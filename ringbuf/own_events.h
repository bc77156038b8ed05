/* What writers and readers share about a program's own events. Files store these numbers and
 * bytes: only ever append. */
#pragma once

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
