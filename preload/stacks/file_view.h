/* Reads a module's file with no descriptor and no privileges, even one that is deleted, through the
 * loader's mapping: the kernel duplicates its first page, and that grows over the rest. It needs
 * Linux 5.14. */
#pragma once

#include "preload/loader/mapped_file.h"

void file_views_start_process(void);

/* A page of a module that has been unloaded may be anything, and must not be touched. So dlclose
 * counts its calls, and a view opens only if none has been under way since the module was seen. */
void file_views_begin_close(void);
void file_views_end_close(void);
uint64_t file_views_closes(void);
bool file_views_saw_no_close(uint64_t closes);

struct file_view {
    char *start; /* NULL if it could not be opened */
    size_t size;
    char *window; /* the pages that were last read, from `first` to `end` in the file; or NULL */
    uint64_t first, end;
};

/* `closes` is from before the caller last saw the module loaded. */
struct file_view file_view_open(struct mapped_file file, uint64_t closes);

bool file_view_read(struct file_view *view, uint64_t offset, void *to, size_t size);
void file_view_close(struct file_view *view);
