/* What the fuzzers of sources have in common. */
#pragma once

#include "reader/model/source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* Aborts unless it holds. */
void require(bool condition);

typedef void event_taker(void *context, const struct event *events, size_t count);

/* Reads the source to its end, and aborts if it breaks a promise. `take` may be NULL. */
void read_and_check(struct source *source, event_taker *take, void *context);
