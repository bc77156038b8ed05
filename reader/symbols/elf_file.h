/* An ELF file from a path that nobody vouches for. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct elf_file {
    Elf *elf;
    char *path;     /* without symbolic links; empty for an image in memory */
    char *build_id; /* lower-case hex, or NULL */
    uint64_t size, mtime_ns;
    int descriptor;     /* -1 once detached */
    GPtrArray *buffers; /* memory that `elf` points into */
};

/* Larger files are mapped. Smaller ones are read, so that overwriting one cannot raise SIGBUS. */
enum { ELF_FILE_LARGEST_READ = 256 << 20 };

/* NULL, with errno set, unless `path` is a regular ELF file. Never opens a FIFO or a device. */
struct elf_file *elf_file_open(const char *path);

/* Takes `image`, which is from g_malloc() or NULL. NULL unless it is an ELF file. */
struct elf_file *elf_file_open_image(void *image, size_t size);

/* The symbols that `file` carries in .gnu_debugdata (MiniDebugInfo), or NULL. */
struct elf_file *elf_file_open_embedded(struct elf_file *file);

/* Closes the descriptor: only sections that were read before stay readable. */
void elf_file_detach(struct elf_file *file);
void elf_file_close(struct elf_file *file);

/* A part of a file that may be detached, for the caller to free. NULL if it has gone or changed. */
void *elf_file_read_again(const struct elf_file *file, uint64_t offset, size_t size);

/* The section with this name, if it has contents in this file; else NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);
Elf_Data *elf_file_section_data(const struct elf_file *file, const char *name);

/* Makes the DWARF sections fit for libdw: expands those that zstd compressed, and hides those that
 * naming code does not need, which libdw would read and expand for nothing. */
void elf_file_prepare_dwarf(struct elf_file *file);

/* Whether the file's CRC-32 is the one that a .gnu_debuglink gives. */
bool elf_file_has_checksum(const struct elf_file *file, uint32_t checksum);
