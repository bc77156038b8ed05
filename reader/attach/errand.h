/* A list of calls that a borrowed thread makes in the process, while the others run. */
#pragma once

#include "reader/attach/borrowed.h"
#include "reader/attach/runner.h"
#include "reader/attach/stacks.h"

struct errand {
    struct borrowed borrowed;
    struct stacks *stacks;
    struct work_area work;
    size_t call_count, data_used;
};

/* Adds the calls. It runs in the stop, perhaps several times, and may say not_yet(). */
typedef bool errand_composer(struct errand *errand, void *data, GError **error);

/* Returns once the calls have been made. See thread_to_borrow() for `unsafe_code`. */
bool errand_run(struct target *target, const GArray *unsafe_code, errand_composer *compose,
                void *data, GError **error);

/* In a stop: says not_yet() if a thread is on an errand, as for a reader that was killed. */
bool errand_check_none_runs(const struct target *target, const struct stopped_process *process,
                            GError **error);

/* Each of these returns an address in the process, where what it says will be. */
uint64_t errand_bytes(struct errand *errand, const void *bytes, size_t size);
uint64_t errand_number(struct errand *errand, uint64_t number);
uint64_t errand_pointer_to(struct errand *errand, const char *text);

/* The arguments are such addresses, and so is the result. */
#define errand_call(errand, function, ...) \
    errand_add_call(errand, function, (const uint64_t[6]){__VA_ARGS__})
uint64_t errand_add_call(struct errand *errand, uint64_t function, const uint64_t *arguments);
