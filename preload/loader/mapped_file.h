/* Asks the kernel about the file that a module was mapped from. The loader knows only the name that
 * it was given, which means another file, or none, after a chdir, an unlink or a rename. */
#pragma once

#include <link.h>

#include "preload/loader/image.h"
#include "preload/system/text.h"

/* Enough to ask without the module, which another thread may be unloading. */
struct mapped_file {
    bool is_executable;
    /* Its first page has no data and stays until a call to dlclose, and a build id shows whether
     * the file has been overwritten. */
    bool can_be_viewed;
    bool first_page_may_have_code;
    struct address_range first_segment;
};

struct mapped_file mapped_file_of(const struct link_map *module);

/* Whether its first segment is still a file's. Programs move their code to huge pages. */
bool mapped_file_is_in_place(struct mapped_file file);

enum mapped_file_state {
    MAPPED_FILE_UNKNOWN, /* /proc does not say */
    MAPPED_FILE_PRESENT,
    MAPPED_FILE_VANISHED, /* deleted or replaced, or it never had a name, as a memfd */
};

/* Whether a name can mean the same file to another process: it is absolute, and no descriptor's. */
bool is_lasting_path(const char *name);

/* Unless the result is unknown, sets `path` to the one that the file has, or last had. */
enum mapped_file_state mapped_file_path(struct mapped_file file, struct text *path);

/* A descriptor for a file that has vanished, or a negative number. That takes privileges, except
 * for the executable and for a descriptor that is still open, if the loader's `name` for it is
 * given. Overwrites `scratch`. */
long mapped_file_open(struct mapped_file file, const char *name, struct text *scratch);
