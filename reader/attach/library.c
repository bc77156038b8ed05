#include "reader/attach/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "reader/inspect/status.h"

enum { LONGEST_MESSAGE = 400, INTERNAL_DLOPEN = INT32_MIN };

/* The loader matches later requests against this name, so it is spelt as no program would. */
#define DESCRIPTOR_PATH "/proc/thread-self/./fd/././%d"

uint64_t library_attachment(const struct target *target)
{
    return remote_module_address(target->library, ATTACHMENT_SYMBOL);
}

bool library_read(struct target *target, struct attachment *attachment, GError **error)
{
    *attachment = (struct attachment){0};
    if (library_attachment(target) &&
        !target_read(target, library_attachment(target), attachment, sizeof *attachment, error))
        return false;
    if (!attachment->is_injected)
        return fail(error, "it has loaded libtrace.so by itself, as by LD_PRELOAD; "
                           "'tracereader control' changes what that records");
    if (memcmp(attachment->magic, ATTACHMENT_MAGIC, sizeof attachment->magic) != 0)
        return fail(error, "another version of tracereader has attached to it; use that one");
    g_array_set_size(target->annexes, 0);
    for (size_t i = 0; i < ATTACHMENT_MOST_ANNEXES && attachment->annexes[i]; i++) {
        struct annex annex;
        if (!target_read(target, attachment->annexes[i], &annex, sizeof annex, error))
            return false;
        address_ranges_add(target->annexes, attachment->annexes[i], annex_size(annex.count));
    }
    if (attachment->work_area) {
        target->runner = attachment->runner;
        target->work_area = attachment->work_area;
    }
    return true;
}

/* All that the loader maps of the file, marked so that it waits to be started. */
static GBytes *read_image(const char *path, GError **error)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    if (!g_file_get_contents(path, &bytes, &size, error))
        return NULL;
    struct elf_file *file = elf_file_open(path);
    struct attachment *attachment = NULL;
    size_t mapped_size = 0;
    GElf_Phdr segment;
    for (int i = 0; file && gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || segment.p_offset + segment.p_filesz > size)
            continue;
        mapped_size = MAX(mapped_size, segment.p_offset + segment.p_filesz);
        if (!attachment && segment.p_flags & PF_W)
            attachment = memmem(bytes + segment.p_offset, segment.p_filesz, ATTACHMENT_MAGIC,
                                sizeof ATTACHMENT_MAGIC);
    }
    elf_file_close(file);
    if (!attachment) {
        fail(error, "%s is not of this tracereader's version", path);
        return NULL;
    }
    attachment->is_injected = attachment->is_closed = true;
    return g_bytes_new_take(g_steal_pointer(&bytes), mapped_size);
}

/* A write past the limit would raise SIGXFSZ. */
static bool check_file_size_limit(const struct target *target, size_t size, GError **error)
{
    g_autofree char *limits = proc_read(target->tid, "limits", NULL, error);
    if (!limits)
        return false;
    const char *line = strstr(limits, "\nMax file size");
    const char *limit = line ? line + strlen("\nMax file size") : "";
    limit += strspn(limit, " ");
    return !g_ascii_isdigit(*limit) || g_ascii_strtoull(limit, NULL, 10) >= size ||
           fail(error, "its limit on the size of files is too low for a copy of libtrace.so");
}

struct loading {
    GBytes *image;
    char *file;               /* to write it to, or NULL for a memfd */
    uint64_t buffer;          /* in the process */
    uint64_t handle, message; /* where the answers will be */
};

#define NUMBER(value) errand_number(errand, (uint64_t)(value))
#define LIBC(name) remote_module_address(errand->borrowed.target->libc, name)
#define SYSTEM_CALL(name, ...) errand_call(errand, LIBC("syscall"), NUMBER(SYS_##name), __VA_ARGS__)

static void add_dlopen(struct errand *errand, struct loading *loading, uint64_t path)
{
    loading->message = errand_bytes(errand, (char[LONGEST_MESSAGE]){0}, LONGEST_MESSAGE);
    /* Before glibc 2.34, dlopen is in a library that the program need not have. */
    if (!LIBC("dlopen")) {
        loading->handle = errand_call(errand, LIBC("__libc_dlopen_mode"), path,
                                      NUMBER(RTLD_NOW | INTERNAL_DLOPEN));
        return;
    }
    loading->handle = errand_call(errand, LIBC("dlopen"), path, NUMBER(RTLD_NOW));
    uint64_t text = errand_call(errand, LIBC("dlerror"), 0);
    errand_call(errand, LIBC("snprintf"), NUMBER(loading->message), NUMBER(LONGEST_MESSAGE),
                errand_pointer_to(errand, "%s"), text);
    /* The second call frees the text. */
    errand_call(errand, LIBC("dlerror"), 0);
}

/* If one call fails, the rest fail too, and leave nothing behind. */
static bool compose_loading(struct errand *errand, void *data, GError **error)
{
    struct loading *loading = data;
    size_t size = g_bytes_get_size(loading->image);
    if ((!loading->buffer &&
         !borrowed_map(&errand->borrowed, &loading->buffer, size, PROT_READ, error)) ||
        !target_write(errand->borrowed.target, loading->buffer,
                      g_bytes_get_data(loading->image, NULL), size, error))
        return false;

    uint64_t path, fd;
    if (loading->file) {
        path = errand_pointer_to(errand, loading->file);
        fd = SYSTEM_CALL(openat, NUMBER(AT_FDCWD), path,
                         NUMBER(O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC), NUMBER(0600));
    } else {
        char room[sizeof DESCRIPTOR_PATH + 16] = "";
        path = NUMBER(errand_bytes(errand, room, sizeof room));
        fd = SYSTEM_CALL(memfd_create, errand_pointer_to(errand, "libtrace.so"),
                         NUMBER(MFD_CLOEXEC));
        errand_call(errand, LIBC("snprintf"), path, NUMBER(sizeof room),
                    errand_pointer_to(errand, DESCRIPTOR_PATH), fd);
    }
    /* The loader would die of SIGBUS in a file that a full disk has cut short. So the header comes
     * last, and only if the rest was written: its size is the result of a write of the last bytes.
     */
    size_t head = EI_NIDENT;
    SYSTEM_CALL(pwrite64, fd, NUMBER(loading->buffer + head), NUMBER(size - 2 * head),
                NUMBER(head));
    uint64_t written = SYSTEM_CALL(pwrite64, fd, NUMBER(loading->buffer + size - head),
                                   NUMBER(head), NUMBER(size - head));
    SYSTEM_CALL(pwrite64, fd, NUMBER(loading->buffer), written, NUMBER(0));
    SYSTEM_CALL(munmap, NUMBER(loading->buffer), NUMBER(size));
    add_dlopen(errand, loading, path);
    SYSTEM_CALL(close, fd);
    if (loading->file)
        SYSTEM_CALL(unlinkat, NUMBER(AT_FDCWD), path);
    return true;
}

/* True unless the errand itself failed. `*problem` is NULL if the library was loaded. */
static bool try_loading(struct target *target, struct loading loading, const GArray *unsafe_code,
                        char **problem, GError **error)
{
    uint64_t handle = 0;
    char message[LONGEST_MESSAGE + 1] = "";
    if (!errand_run(target, unsafe_code, compose_loading, &loading, error) ||
        !target_read(target, loading.handle, &handle, sizeof handle, error) ||
        !target_read(target, loading.message, message, LONGEST_MESSAGE, error))
        return false;
    *problem = handle ? NULL : g_strdup(*message ? message : "dlopen failed");
    return true;
}

bool library_load(struct target *target, const char *path, const GArray *unsafe_code,
                  GError **error)
{
    g_autoptr(GBytes) image = read_image(path, error);
    g_autofree char *in_memory = NULL;
    g_autofree char *in_file = NULL;
    if (!image || !check_file_size_limit(target, g_bytes_get_size(image), error) ||
        !try_loading(target, (struct loading){.image = image}, unsafe_code, &in_memory, error))
        return false;
    /* A chroot may have no /proc. */
    g_autofree char *name = g_uuid_string_random();
    g_autofree char *file = g_strdup_printf("/tmp/.libtrace-%s", name);
    if (in_memory && !try_loading(target, (struct loading){.image = image, .file = file},
                                  unsafe_code, &in_file, error))
        return false;
    if (in_file)
        return fail(error, "it cannot load libtrace.so, through /proc (%s) or /tmp (%s)", in_memory,
                    in_file);
    return target_list_modules(target, error) &&
           (target->library || fail(error, "its loader does not list libtrace.so"));
}
