/* The event classes of a CTF trace, which are learnt from its events, and the text that declares
 * them. */
#pragma once

#include "reader/base/owner.h"
#include "reader/exports/ctf/record.h"

enum { CTF_MOST_CLASSES = 1 << 16 };

struct ctf_classes;

struct ctf_classes *ctf_classes_new(struct owner *owner);

/* Adds a class if the shape is new. The id may be CTF_MOST_CLASSES or more, and then is no use. */
unsigned ctf_class_of(struct ctf_classes *classes, const struct ctf_shape *shape);

/* Declares the packets that ctf.c writes. The caller frees it. */
char *ctf_metadata(const struct ctf_classes *classes, const struct trace *trace,
                   int64_t wall_offset_ns);
