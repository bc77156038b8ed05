#include "reader/symbols/search.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <unistd.h>

#include "reader/base/text.h"
#include "reader/symbols/debug_folders.h"
#include "reader/symbols/debuginfod.h"
#include "reader/symbols/moved_files.h"
#include "reader/symbols/vanished_files.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

struct search {
    char **user_folders;
    GPtrArray *folders; /* char: the user's, then the system's */
    GHashTable *index;  /* of the user's folders; NULL until needed */
    bool servers_failed;
    GAsyncQueue *notes;
};

/* The search for one module's files. */
struct quest {
    const struct module *module;
    const char *link_name; /* from the binary's .gnu_debuglink, or NULL */
    uint32_t link_checksum;
    struct module_files files;
};

enum detail { DETAIL_NONE, DETAIL_EXPORTS, DETAIL_SYMBOLS, DETAIL_DWARF };

#define NOTE(search, ...) g_async_queue_push((search)->notes, g_strdup_printf(__VA_ARGS__))

struct search *search_new(const char *const *folders, GAsyncQueue *notes)
{
    struct search *search = g_new0(struct search, 1);
    search->notes = notes;
    search->user_folders = folders ? g_strdupv((char **)folders) : g_new0(char *, 1);
    search->folders = g_ptr_array_new();
    for (char **folder = search->user_folders; *folder; folder++) {
        if (access(*folder, R_OK) != 0)
            NOTE(search, "cannot search %s for symbols: %s", *folder, g_strerror(errno));
        g_ptr_array_add(search->folders, *folder);
    }
    g_ptr_array_add(search->folders, SYSTEM_FOLDER);
    return search;
}

void search_ask_no_servers(struct search *search)
{
    search->servers_failed = true;
}

void search_free(struct search *search)
{
    g_clear_pointer(&search->index, g_hash_table_unref);
    g_ptr_array_unref(search->folders);
    g_strfreev(search->user_folders);
    g_free(search);
}

static enum detail detail_of(const struct elf_file *file)
{
    if (!file)
        return DETAIL_NONE;
    if (elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info"))
        return DETAIL_DWARF;
    return elf_file_section(file, ".symtab") ? DETAIL_SYMBOLS : DETAIL_EXPORTS;
}

static enum detail detail_found(const struct module_files *files)
{
    return MAX(detail_of(files->binary), detail_of(files->debug));
}

struct elf_file *module_files_dwarf(const struct module_files *files)
{
    if (detail_of(files->binary) == DETAIL_DWARF)
        return files->binary;
    return detail_of(files->debug) == DETAIL_DWARF ? files->debug : NULL;
}

static bool is_same_build(const struct module *module, const struct elf_file *file)
{
    if (module->build_id)
        return g_strcmp0(module->build_id, file->build_id) == 0;
    return module->file_size == file->size && module->file_mtime_ns == file->mtime_ns;
}

static bool belongs(const struct quest *quest, const struct elf_file *file)
{
    if (is_same_build(quest->module, file))
        return true;
    if (quest->module->build_id && file->build_id)
        return false;
    return quest->link_name && elf_file_has_checksum(file, quest->link_checksum);
}

/* Takes `file`, which belongs to the module. */
static void keep_if_useful(struct quest *quest, struct elf_file *file)
{
    struct module_files *files = &quest->files;
    if (!files->binary && elf_file_section(file, ".text")) {
        files->binary = file;
        quest->link_name = dwelf_elf_gnu_debuglink(file->elf, &quest->link_checksum);
    } else if (detail_of(file) > detail_found(files)) {
        elf_file_close(files->debug);
        files->debug = file;
    } else {
        elf_file_close(file);
    }
}

static bool is_over(const struct quest *quest)
{
    return detail_found(&quest->files) == DETAIL_DWARF;
}

G_GNUC_PRINTF(2, 3) static void try_path(struct quest *quest, const char *format, ...)
{
    if (is_over(quest))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    struct elf_file *file = elf_file_open(path);
    if (file && belongs(quest, file))
        keep_if_useful(quest, file);
    else
        elf_file_close(file);
}

/* Returns NULL, or why the file at the module's own path is of no use. */
static const char *try_original(struct quest *quest)
{
    const struct module *module = quest->module;
    struct elf_file *file = elf_file_open(module->path);
    if (!file)
        return errno == ENOEXEC ? "it is not an ELF file" : g_strerror(errno);
    if (is_same_build(module, file)) {
        keep_if_useful(quest, file);
        return NULL;
    }
    elf_file_close(file);
    return module->build_id || module->file_size ? "it has changed since the run"
                                                 : "it may have changed since the run";
}

/* A trace can hold any text here, and it goes into paths and URLs. */
static bool is_build_id(const char *text)
{
    return text && strlen(text) > 2 && !text[strspn(text, "0123456789abcdef")];
}

static void try_moved(struct quest *quest)
{
    const struct module *module = quest->module;
    g_autoptr(GPtrArray) places = moved_files_of(module->path);
    for (guint i = 0; i < places->len && !quest->files.binary; i++) {
        const char *place = g_ptr_array_index(places, i);
        try_path(quest, "%s", place);
        if (module->root)
            try_path(quest, "%s/%s", module->root, place);
    }
}

/* The file may have been deleted or replaced, or never have had a path. */
static void try_running_process(struct quest *quest)
{
    int32_t pid = g_atomic_int_get(&quest->module->running_pid);
    if (quest->files.binary || pid <= 0)
        return;
    g_autoptr(GPtrArray) links = vanished_file_links(pid, quest->module->path);
    for (guint i = 0; i < links->len && !quest->files.binary; i++)
        try_path(quest, "%s", (const char *)g_ptr_array_index(links, i));
}

static bool has_blank_dwarf(const struct elf_file *file)
{
    static const char no_unit[4];
    const Elf_Data *data = elf_rawdata(elf_file_section(file, ".debug_info"), NULL);
    return data && data->d_buf && data->d_size >= sizeof no_unit &&
           !memcmp(data->d_buf, no_unit, sizeof no_unit);
}

/* The last resort, since it lacks the unwind table and may lack the debug sections. */
static void try_saved(struct quest *quest, struct file_part *const *parts)
{
    const struct module *module = quest->module;
    if (detail_found(&quest->files) != DETAIL_NONE)
        return;
    size_t size;
    void *image = file_parts_join(__atomic_load_n(parts, __ATOMIC_ACQUIRE), &size);
    struct elf_file *file = elf_file_open_image(image, size);
    if (!file || (module->build_id && !is_same_build(module, file))) {
        elf_file_close(file);
        return;
    }
    quest->files.dwarf_was_not_saved = has_blank_dwarf(file);
    keep_if_useful(quest, file);
}

/* A process in a container has files of its own, debug files among them. */
static void try_process_root(struct quest *quest)
{
    const struct module *module = quest->module;
    if (!module->root)
        return;
    try_path(quest, "%s/%s", module->root, module->path);
    if (is_build_id(module->build_id))
        try_path(quest, "%s" SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", module->root,
                 module->build_id, module->build_id + 2);
}

static void try_copies(const struct search *search, struct quest *quest)
{
    g_autofree char *name = g_path_get_basename(quest->module->path);
    for (char **folder = search->user_folders; *folder; folder++) {
        try_path(quest, "%s/%s", *folder, name);
        try_path(quest, "%s/%s", *folder, quest->module->path);
    }
}

static void try_debuglink(const struct search *search, struct quest *quest)
{
    if (!quest->link_name)
        return;
    g_autofree char *home = g_path_get_dirname(quest->files.binary->path);
    try_path(quest, "%s/%s", home, quest->link_name);
    try_path(quest, "%s/.debug/%s", home, quest->link_name);
    for (guint i = 0; i < search->folders->len; i++) {
        const char *folder = g_ptr_array_index(search->folders, i);
        try_path(quest, "%s/%s", folder, quest->link_name);
        try_path(quest, "%s/%s/%s", folder, home, quest->link_name);
    }
}

static void try_index(struct search *search, struct quest *quest)
{
    if (!search->index)
        search->index = debug_folders_index(search->user_folders, search->notes);
    const GPtrArray *paths = g_hash_table_lookup(search->index, quest->module->build_id);
    for (guint i = 0; paths && i < paths->len; i++)
        try_path(quest, "%s", (const char *)g_ptr_array_index(paths, i));
}

/* After one failure, no more waiting for servers that are down. */
static void try_servers(struct search *search, struct quest *quest)
{
    const char *problem = NULL;
    g_autofree char *path = debuginfod_fetch(quest->module->build_id, &problem);
    if (path)
        try_path(quest, "%s", path);
    if (problem) {
        NOTE(search, "cannot get symbols from DEBUGINFOD_URLS: %s", problem);
        search->servers_failed = true;
    }
}

static void try_build_id(struct search *search, struct quest *quest)
{
    const char *id = quest->module->build_id;
    if (!is_build_id(id))
        return;
    for (guint i = 0; i < search->folders->len; i++)
        try_path(quest, "%s/.build-id/%.2s/%s.debug",
                 (const char *)g_ptr_array_index(search->folders, i), id, id + 2);
    if (!is_over(quest))
        try_index(search, quest);
}

static void try_remote(struct search *search, struct quest *quest)
{
    if (!is_over(quest) && !search->servers_failed && is_build_id(quest->module->build_id))
        try_servers(search, quest);
}

/* .gnu_debugaltlink holds a path, a zero byte and a build id. */
static struct elf_file *find_shared_dwarf(struct search *search, const struct elf_file *dwarf)
{
    const Elf_Data *link = elf_file_section_data(dwarf, ".gnu_debugaltlink");
    size_t length = link ? strnlen(link->d_buf, link->d_size) : 0;
    if (!link || length == link->d_size)
        return NULL;
    const char *path = link->d_buf;
    g_autofree char *id =
        bytes_as_hex((const uint8_t *)path + length + 1, link->d_size - length - 1);
    g_autofree char *home = g_path_get_dirname(dwarf->path);

    struct module wanted = {.path = path, .build_id = id};
    struct quest quest = {.module = &wanted};
    try_path(&quest, "%s/%s", g_path_is_absolute(path) ? "" : home, path);
    try_build_id(search, &quest);
    try_remote(search, &quest);
    elf_file_close(quest.files.binary);
    return quest.files.debug;
}

struct module_files search_module(struct search *search, const struct module *module)
{
    struct quest quest = {.module = module};
    const char *problem = try_original(&quest);
    try_process_root(&quest);
    try_moved(&quest);
    try_running_process(&quest);
    try_copies(search, &quest);
    try_build_id(search, &quest);
    try_debuglink(search, &quest);
    try_remote(search, &quest);
    try_saved(&quest, &module->saved_parts);
    bool is_lost = detail_found(&quest.files) == DETAIL_NONE;
    try_saved(&quest, &module->saved_symbols);

    struct module_files *files = &quest.files;
    bool has_no_file = !strchr(module->path, '/'); /* as the vdso */
    if (problem && files->dwarf_was_not_saved)
        NOTE(search, "cannot give lines for the frames in %s: %s", module->path, problem);
    else if (problem && is_lost && detail_found(files) < DETAIL_SYMBOLS && !has_no_file)
        NOTE(search, "cannot name the frames in %s: %s", module->path, problem);
    const struct elf_file *dwarf = module_files_dwarf(files);
    if (dwarf)
        files->shared = find_shared_dwarf(search, dwarf);
    if (files->binary && detail_found(files) < DETAIL_SYMBOLS)
        files->embedded = elf_file_open_embedded(files->binary);
    return *files;
}
