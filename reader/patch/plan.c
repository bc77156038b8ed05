#include "reader/patch/plan.h"

#include "reader/base/descriptor.h"
#include "reader/patch/annex.h"

enum { PAGE = 4096 };

static bool find_segment(const struct elf_file *file, uint32_t type, uint64_t address,
                         GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(file->elf, i, segment); i++)
        if (segment->p_type == type && (!address || address - segment->p_vaddr < segment->p_filesz))
            return true;
    *segment = (GElf_Phdr){0};
    return false;
}

static size_t read_code(const void *source, uint64_t address, void *bytes, size_t size)
{
    const struct elf_file *file = source;
    GElf_Phdr segment;
    if (!find_segment(file, PT_LOAD, address, &segment) || segment.p_flags != (PF_R | PF_X))
        return 0;
    uint64_t offset = address - segment.p_vaddr;
    ssize_t count = read_fully_at(file->descriptor, bytes, MIN(size, segment.p_filesz - offset),
                                  (off_t)(segment.p_offset + offset));
    return count > 0 ? (size_t)count : 0;
}

/* The loader would store into the patched bytes afterwards. */
static bool has_text_relocations(const struct elf_file *file)
{
    Elf_Data *dynamic = elf_file_section_data(file, ".dynamic");
    GElf_Dyn entry;
    for (int i = 0; dynamic && gelf_getdyn(dynamic, i, &entry); i++)
        if (entry.d_tag == DT_TEXTREL || (entry.d_tag == DT_FLAGS && entry.d_un.d_val & DF_TEXTREL))
            return true;
    return false;
}

static enum plan_verdict plan_patches(const struct elf_file *executable,
                                      const struct functions *functions, GArray *pools,
                                      struct plan *plan, GByteArray *annex_bytes, GError **error)
{
    if (has_sanitizer(functions))
        return PLAN_NO_ALLOCATOR;
    g_autoptr(GArray) sites = patch_sites_find(functions, pools, error);
    if (!sites)
        return PLAN_REFUSED;
    if (!sites->len)
        return check_allocator_has_names(functions, executable, error) ? PLAN_NO_ALLOCATOR
                                                                       : PLAN_REFUSED;
    if (has_text_relocations(executable)) {
        fail(error, "its code has relocations");
        return PLAN_REFUSED;
    }

    /* Nothing is ever mapped just below an executable, while its heap grows above. */
    GElf_Phdr first;
    find_segment(executable, PT_LOAD, 0, &first);
    plan->has_malloc = has_malloc(functions);
    plan->annex_size = annex_size(sites->len);
    plan->annex_address = (first.p_vaddr - plan->annex_size - PAGE) & -(uint64_t)PAGE;
    g_autoptr(GArray) moves = g_array_new(false, false, sizeof(struct move));
    g_autofree struct annex *annex =
        annex_build(&(struct patchable){functions, sites, read_code, executable},
                    plan->annex_address, moves, error);
    if (!annex)
        return PLAN_REFUSED;
    g_byte_array_append(annex_bytes, (const uint8_t *)annex, (guint)plan->annex_size);
    return PLAN_PATCH;
}

GByteArray *plan_make(const struct elf_file *executable, const char *path, GArray *pools,
                      GError **error)
{
    GElf_Phdr dynamic;
    find_segment(executable, PT_DYNAMIC, 0, &dynamic);
    struct plan plan = {.dynamic_section = dynamic.p_vaddr};
    GByteArray *bytes = g_byte_array_new();
    struct functions *functions = functions_new();
    functions_add_file(functions, executable, path, NULL, 0);
    plan.verdict = plan_patches(executable, functions, pools, &plan, bytes, error);
    functions_free(functions);
    return g_byte_array_prepend(bytes, (const uint8_t *)&plan, sizeof plan);
}
