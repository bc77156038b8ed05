#include "preload/folder/ring_names.h"

#include <dirent.h>
#include <unistd.h>

#include "preload/system/text.h"
#include "ringbuf/format/layout.h"
#include "ringbuf/system/syscall.h"

void ring_name_write(const struct ring_name *name, char text[RING_NAME_SIZE])
{
    struct text written = text_in(text, RING_NAME_SIZE);
    text_add_number(&written, name->pid, 10);
    text_add(&written, "-");
    text_add_number(&written, name->wall_ns, 16);
    text_add(&written, RING_SUFFIX);
}

bool ring_name_parse(const char *text, struct ring_name *name)
{
    *name = (struct ring_name){.pid = text_to_number(text)};
    const char *at = text;
    while (*at && *at++ != '-')
        continue;
    for (; *at && *at != '.'; at++)
        name->wall_ns = name->wall_ns << 4 | (uint8_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);

    char proper[RING_NAME_SIZE];
    ring_name_write(name, proper);
    return text_equals(text, proper);
}

bool each_file_in(int folder, int64_t *position, file_visitor *visit, void *context)
{
    static _Alignas(struct dirent64) char entries[2048];
    long size = SYSCALL(lseek, folder, *position, SEEK_SET);
    while (size >= 0 && (size = SYSCALL(getdents64, folder, entries, sizeof entries)) > 0) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            if (entry->d_name[0] != '.' && !visit(context, entry->d_name))
                return false;
            *position = entry->d_off;
            at += entry->d_reclen;
        }
    }
    return true;
}
