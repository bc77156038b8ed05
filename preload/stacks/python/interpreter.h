/* Finds CPython among the modules. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "preload/loader/image.h"

struct python_interpreter {
    unsigned layout_index; /* in python_layouts */
    uintptr_t code_type;
    const _Atomic uintptr_t *finalizing_thread; /* its state; 0 until Py_Finalize() */
    void *(*value_of_key)(pthread_key_t key);   /* pthread_getspecific */
    struct address_range module, evaluation_function;
};

/* NULL while no known version is loaded. A forked child keeps it. */
extern __attribute__((visibility("hidden"))) const struct python_interpreter *_Atomic python;

/* The first interpreter is taken. One of an unknown version is noted in the ring's header. */
void python_notice_module(const struct link_map *map, struct address_range range);
void python_forget_module(struct address_range range);
