/* Parts of a file that the writer has copied into its tables, because a reader may not find it. */
#pragma once

#include "ringbuf/format/layout.h"

/* The parts of one file are a list, which is complete before anything refers to it. */
struct ring_file_part {
    ring_ref next;
    uint16_t size;
    uint8_t checksum, unused;
    uint64_t offset;
    uint8_t bytes[];
};

/* A flag in struct ring_module: the entry is the larger one below. */
enum { RING_MODULE_CAN_BE_SAVED = 2 };

struct ring_saved_module {
    struct ring_module module;
    _Atomic ring_ref parts;   /* what names its code, if its file has vanished; else 0 */
    _Atomic ring_ref seen_at; /* struct ring_text: the kernel's latest path, if another; else 0 */
    _Atomic ring_ref symbols; /* as `parts`, but saved at the load and with no lines; or 0 */
};

/* What follows `prefix` in `path`, or NULL. The shim cannot use the C library for this. */
static inline const char *ring_path_after(const char *path, const char *prefix)
{
    for (; *prefix; path++, prefix++)
        if (*path != *prefix)
            return NULL;
    return path;
}

/* Whether it lies where distributions put their programs and libraries. */
static inline bool ring_path_is_installed(const char *path)
{
    static const char folders[][sizeof "/libexec/"] = {"/lib/", "/lib64/", "/libexec/", "/bin/",
                                                       "/sbin/"};
    const char *within_usr = ring_path_after(path, "/usr");
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        if (ring_path_after(within_usr ? within_usr : path, folders[i]))
            return true;
    return false;
}
