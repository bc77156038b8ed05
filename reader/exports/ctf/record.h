/* An event as a list of named values, each in as few bytes as it needs. */
#pragma once

#include "reader/model/payload.h"
#include "reader/stream/step.h"

enum ctf_type {
    CTF_UNSIGNED,
    CTF_SIGNED,
    CTF_ADDRESS,
    CTF_DOUBLE,
    CTF_STRING,
    CTF_CALL, /* enum trace_call */
    CTF_NAME, /* one of the trace's names */
};

enum { CTF_MOST_NAMES = 1 << 16, CTF_MOST_FIELDS = MAX_FIELDS + 12 };

struct ctf_field {
    const char *name; /* lasts as long as the trace */
    enum ctf_type type;
    unsigned size; /* in bytes; 0 for a string */
};

/* Events of one shape share an event class, so one kind has several. */
struct ctf_shape {
    enum event_kind kind;
    unsigned count;
    struct ctf_field fields[CTF_MOST_FIELDS];
};

struct ctf_record {
    struct ctf_shape shape;
    GString *bytes;
};

/* Replaces what the record holds. The fields are named as in `dump --json`. */
void ctf_record_fill(struct ctf_record *record, const struct trace *trace, const struct step *step);

/* Appends the number's `size` lowest bytes, lowest first. */
void ctf_append_number(GString *bytes, uint64_t number, unsigned size);
