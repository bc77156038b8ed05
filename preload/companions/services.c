#include "preload/companions/services.h"

#include "preload/calls/heap_call.h"

HOOK const struct companion_services libtrace_companion_services = {
    .call_size = sizeof(struct heap_call),
    .acquire_begin = acquire_begin,
    .acquire_end = acquire_end,
    .unguarded_begin = unguarded_begin,
    .unguarded_end = unguarded_end,
    .resize_begin = resize_begin,
    .resize_end = resize_end,
    .release_begin = release_begin,
    .release_end = release_end,
};
