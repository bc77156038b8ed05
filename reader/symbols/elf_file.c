#include "reader/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "reader/base/text.h"

enum {
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    LARGEST_EMBEDDED_FILE = 256 << 20,
};

static struct elf_file *new_file(int descriptor)
{
    elf_version(EV_CURRENT);
    struct elf_file *file = g_new0(struct elf_file, 1);
    file->descriptor = descriptor;
    file->buffers = g_ptr_array_new_with_free_func(g_free);
    return file;
}

static struct elf_file *refuse(struct elf_file *file)
{
    elf_file_close(file);
    errno = ENOEXEC;
    return NULL;
}

static struct elf_file *accept_if_elf(struct elf_file *file)
{
    if (!file->path || elf_kind(file->elf) != ELF_K_ELF)
        return refuse(file);
    const void *build_id;
    ssize_t length = dwelf_elf_gnu_build_id(file->elf, &build_id);
    if (length > 0)
        file->build_id = bytes_as_hex(build_id, length);
    return file;
}

static uint64_t mtime_ns_of(const struct stat *status)
{
    return status->st_mtim.tv_sec * UINT64_C(1000000000) + status->st_mtim.tv_nsec;
}

struct elf_file *elf_file_open(const char *path)
{
    /* Merely opening a device can have effects, so look first. The flags cover a swap between. */
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    if (!S_ISREG(status.st_mode) || status.st_size < EI_NIDENT)
        return refuse(NULL);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return NULL;
    struct elf_file *file = new_file(descriptor);
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return refuse(file);

    file->size = status.st_size;
    file->mtime_ns = mtime_ns_of(&status);
    file->path = realpath(path, NULL);
    /* A link in /proc can lead into another mount namespace, where realpath cannot follow. */
    if (!file->path)
        file->path = strdup(path);
    Elf_Cmd how = file->size > ELF_FILE_LARGEST_READ ? ELF_C_READ_MMAP_PRIVATE : ELF_C_READ;
    file->elf = elf_begin(descriptor, how, NULL);
    return accept_if_elf(file);
}

struct elf_file *elf_file_open_image(void *image, size_t size)
{
    if (!image)
        return NULL;
    struct elf_file *file = new_file(-1);
    g_ptr_array_add(file->buffers, image);
    file->path = strdup("");
    file->size = size;
    file->elf = elf_memory(image, size);
    return accept_if_elf(file);
}

static void *expand_xz(const Elf_Data *packed, size_t *size)
{
    for (size_t room = 8 * packed->d_size + 1; room <= LARGEST_EMBEDDED_FILE; room *= 4) {
        g_autofree uint8_t *bytes = g_malloc(room);
        uint64_t memory_limit = LARGEST_EMBEDDED_FILE;
        size_t used = 0;
        *size = 0;
        lzma_ret result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &used,
                                                    packed->d_size, bytes, size, room);
        if (result != LZMA_BUF_ERROR)
            return result == LZMA_OK ? g_steal_pointer(&bytes) : NULL;
    }
    return NULL;
}

struct elf_file *elf_file_open_embedded(struct elf_file *file)
{
    const Elf_Data *packed = elf_file_section_data(file, ".gnu_debugdata");
    size_t size = 0;
    void *image = packed ? expand_xz(packed, &size) : NULL;
    return elf_file_open_image(image, size);
}

void elf_file_detach(struct elf_file *file)
{
    if (!file || file->descriptor < 0)
        return;
    elf_cntl(file->elf, ELF_C_FDDONE);
    close(file->descriptor);
    file->descriptor = -1;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_file_detach(file);
    elf_end(file->elf);
    g_ptr_array_unref(file->buffers);
    g_free(file->build_id);
    free(file->path);
    g_free(file);
}

void *elf_file_read_again(const struct elf_file *file, uint64_t offset, size_t size)
{
    struct stat status;
    if (stat(file->path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size != file->size || mtime_ns_of(&status) != file->mtime_ns)
        return NULL;
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return NULL;
    g_autofree void *bytes = g_try_malloc(size);
    bool is_whole = bytes && pread(descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
    close(descriptor);
    return is_whole ? g_steal_pointer(&bytes) : NULL;
}

/* "" for a section without contents. */
static const char *read_header(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;
    if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS ||
        elf_getshdrstrndx(file->elf, &names) != 0)
        return "";
    const char *name = elf_strptr(file->elf, names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (g_str_equal(read_header(file, section, &header), name))
            return section;
    return NULL;
}

Elf_Data *elf_file_section_data(const struct elf_file *file, const char *name)
{
    Elf_Data *data = elf_getdata(elf_file_section(file, name), NULL);
    return data && data->d_buf ? data : NULL;
}

static bool is_unneeded(const char *name)
{
    static const char *const unneeded[] = {"aranges", "frame",    "loc",      "loclists", "macinfo",
                                           "macro",   "pubnames", "pubtypes", NULL};
    if (g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_"))
        return g_strv_contains(unneeded, strchr(name, '_') + 1);
    /* libdw would follow this link without checking where it leads. */
    return g_str_equal(name, ".gnu_debugaltlink");
}

/* libelf knows zstd only from version 0.189 on, and only if it was built with it. It goes first,
 * because libdw reads a section's raw data from 0.192 on, which only libelf can replace. */
static void expand_zstd(struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    GElf_Chdr packing;
    if (!gelf_getchdr(section, &packing) || packing.ch_type != COMPRESSED_BY_ZSTD ||
        elf_compress(section, 0, 0) == 1)
        return;
    Elf_Data *data = elf_getdata(section, NULL);
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    g_autofree void *bytes = g_try_malloc(packing.ch_size);
    if (!bytes || ZSTD_decompress(bytes, packing.ch_size, (char *)data->d_buf + skipped,
                                  data->d_size - skipped) != packing.ch_size)
        return;
    data->d_buf = bytes;
    data->d_size = packing.ch_size;
    data->d_type = ELF_T_BYTE;
    g_ptr_array_add(file->buffers, g_steal_pointer(&bytes));
    header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    gelf_update_shdr(section, header);
}

/* libdw 0.188 would read past the end of such a section. */
static bool has_unended_string(Elf_Scn *section, const char *name)
{
    if (!g_str_equal(name, ".debug_str") && !g_str_equal(name, ".debug_line_str"))
        return false;
    GElf_Chdr packing;
    if (gelf_getchdr(section, &packing))
        elf_compress(section, 0, 0);
    const Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf && data->d_size &&
           ((const char *)data->d_buf)[data->d_size - 1] != '\0';
}

void elf_file_prepare_dwarf(struct elf_file *file)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *name = read_header(file, section, &header);
        if (g_str_has_prefix(name, ".debug_") && !is_unneeded(name))
            expand_zstd(file, section, &header);
        if (is_unneeded(name) || has_unended_string(section, name)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

bool elf_file_has_checksum(const struct elf_file *file, uint32_t checksum)
{
    uint8_t chunk[1 << 16];
    uLong sum = 0;
    ssize_t count;
    for (off_t at = 0; (count = pread(file->descriptor, chunk, sizeof chunk, at)) > 0; at += count)
        sum = crc32(sum, chunk, count);
    return count == 0 && sum == checksum;
}
