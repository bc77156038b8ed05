/* The page's files, which `embed` turns into C when tracereader is built. */
#pragma once

#include <stddef.h>

struct asset {
    const char *name; /* without its folder; NULL ends the list */
    size_t offset;    /* of its text, which ends with a NUL, in `asset_texts` */
};

extern const struct asset assets[];
extern const unsigned char asset_texts[];
