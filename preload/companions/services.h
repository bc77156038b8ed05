/* What libtrace.so does for a companion library. Both come from one build. */
#pragma once

#include "preload/state/heap_call_state.h"

/* The functions of heap_call.h. */
struct companion_services {
    size_t call_size;
    void (*acquire_begin)(struct heap_call *call);
    void *(*acquire_end)(struct heap_call *call, void *block, size_t size);
    void (*unguarded_begin)(struct heap_call *call);
    void *(*unguarded_end)(struct heap_call *call, void *block, size_t size);
    void (*resize_begin)(struct heap_call *call, void *old_block);
    void *(*resize_end)(struct heap_call *call, void *old_block, void *block, size_t size);
    void (*release_begin)(struct heap_call *call, void *block);
    void (*release_end)(struct heap_call *call, void *block);
};

#define COMPANION_SERVICES_NAME "libtrace_companion_services"
