/* Finds the word that a user probably meant. Set `typed`, and offer each candidate. */
#pragma once

#include <stddef.h>

struct suggestion {
    const char *typed;
    const char *best; /* NULL while no candidate is close */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
