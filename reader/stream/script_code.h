/* Tells the user's own Python, JavaScript or Java from the libraries and the runtime beneath it. */
#pragma once

#include "reader/symbols/places.h"

/* In a stack that has such a language, the site is the innermost place of the highest rank. */
enum script_rank {
    RANK_RUNTIME,  /* native code that is not the user's, which is left out */
    RANK_STANDARD, /* the language's own library */
    RANK_PACKAGE,  /* also a function that is not known */
    RANK_USERS,    /* also native code of the user's */
};

bool frame_is_of_script(const struct trace *trace, const struct frame *frame);

enum script_rank script_rank_of(const struct place *place);

/* The end of a script's path that is the same wherever it is installed. */
const char *script_short_path(const char *path);
