#include "preload/stacks/python/interpreter.h"

#include "preload/loader/lookup.h"
#include "preload/state/process.h"
#include "preload/state/settings.h"
#include "preload/system/text.h"
#include "ringbuf/format/runtimes.h"

enum {
    TYPE_BASIC_SIZE = 32,
    /* In _Py_DebugOffsets, with which _PyRuntime starts from 3.13 on. */
    PUBLISHED_FREE_THREADED = 16,
    PUBLISHED_FINALIZING = 32,
};

#define CODE_SINCE_3_11 .code_file = 112, .code_name = 120, .code_lines = 136
#define FRAME_SINCE_3_12 .frame_code = 0, .frame_caller = 8, .frame_instruction = 56
#define STRING_UNTIL_3_11 .ascii_size = 48, .unicode_size = 72
#define STRING_SINCE_3_12 .ascii_size = 40, .unicode_size = 56

/* clang-format off */
static const struct python_layout layouts[] = {
    {.minor = 10, .finalizing = 16,
     .thread_id = 176, .thread_evaluation = 48, .thread_frame = 24, .evaluation_caller = 8,
     .frame_code = 32, .frame_caller = 24, .frame_instruction = 96,
     .code_file = 104, .code_name = 112, .code_lines = 120, .code_first_line = 40, .code_size = 176,
     STRING_UNTIL_3_11},
    {.minor = 11, .finalizing = 24,
     .thread_id = 152, .thread_evaluation = 56, .evaluation_caller = 16, .evaluation_frame = 8,
     .frame_code = 32, .frame_caller = 48, .frame_instruction = 56, .frame_owner = 69,
     .frame_is_entry = 68,
     CODE_SINCE_3_11, .code_first_line = 72, .code_first_traceable = 168, .code_size = 184,
     STRING_UNTIL_3_11},
    {.minor = 12, .finalizing = 24,
     .thread_id = 136, .thread_evaluation = 56, .evaluation_caller = 8, .evaluation_frame = 0,
     FRAME_SINCE_3_12, .frame_owner = 70,
     CODE_SINCE_3_11, .code_first_line = 68, .code_first_traceable = 176, .code_size = 192,
     STRING_SINCE_3_12},
    {.minor = 13, .thread_id = 152, .thread_frame = 72,
     FRAME_SINCE_3_12, .frame_owner = 70,
     CODE_SINCE_3_11, .code_first_line = 68, .code_first_traceable = 184, .code_size = 200,
     STRING_SINCE_3_12},
    {.minor = 14, .thread_id = 152, .thread_frame = 72,
     FRAME_SINCE_3_12, .frame_owner = 74,
     CODE_SINCE_3_11, .code_first_line = 68, .code_first_traceable = 192, .code_size = 208,
     STRING_SINCE_3_12},
};
/* clang-format on */

const struct python_interpreter *_Atomic python;

static struct python_interpreter found;
static atomic_bool is_taken;

/* An executable that refers to a library's variable has the copy that is used. */
static uintptr_t find_variable(const struct symbol_table *table, const char *name)
{
    struct symbol_table executable = symbol_table_of(first_module());
    void *copy = symbol_table_find(&executable, name);
    return (uintptr_t)(copy ? copy : symbol_table_find(table, name));
}

/* Before glibc 2.34 it is in libpthread, which may have come with the interpreter. */
static void *find_pthread_getspecific(void)
{
    void *function = NULL;
    for (const struct link_map *map = first_module(); map && !function; map = map->l_next) {
        struct symbol_table table = symbol_table_of(map);
        if (is_c_library(&table) || text_after(table.soname, "libpthread.so"))
            function = symbol_table_find(&table, "pthread_getspecific");
    }
    return function;
}

/* As PY_VERSION_HEX. Before 3.11 there is no such variable, but 3.10 brought PyIter_Send. */
static uint32_t version_of(const struct symbol_table *table)
{
    const unsigned long *version = symbol_table_find(table, "Py_Version");
    if (version)
        return (uint32_t)*version;
    return symbol_table_entry(table, "PyIter_Send") ? 3 << 24 | 10 << 16 : 0;
}

static const struct python_layout *layout_of(uint32_t version)
{
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (version >> 16 == (3U << 8 | layouts[i].minor))
            return &layouts[i];
    return NULL;
}

/* Builds without the GIL, or with Py_TRACE_REFS, have larger objects. */
static bool is_usual_build(const struct python_layout *layout, uintptr_t runtime,
                           uintptr_t code_type)
{
    return python_word(code_type, TYPE_BASIC_SIZE) == layout->code_size &&
           (layout->finalizing || !python_word(runtime, PUBLISHED_FREE_THREADED));
}

void python_notice_module(const struct link_map *map, struct address_range range)
{
    if (!settings.python || settings.use_libunwind || python)
        return;
    struct symbol_table table = symbol_table_of(map);
    const ElfW(Sym) *evaluation = symbol_table_entry(&table, "_PyEval_EvalFrameDefault");
    if (!evaluation)
        return;

    uint32_t version = version_of(&table);
    const struct python_layout *layout = layout_of(version);
    uintptr_t runtime = find_variable(&table, "_PyRuntime");
    uintptr_t code_type = find_variable(&table, "PyCode_Type");
    if (!layout || !runtime || !code_type || !is_usual_build(layout, runtime, code_type)) {
        process->ring.header->python_version = version;
        process->ring.header->runtimes |= RING_UNKNOWN_PYTHON;
        return;
    }
    void *value_of_key = find_pthread_getspecific();
    if (!value_of_key || atomic_exchange(&is_taken, true))
        return;
    uintptr_t finalizing =
        layout->finalizing ? layout->finalizing : python_word(runtime, PUBLISHED_FINALIZING);
    found = (struct python_interpreter){
        .layout = *layout,
        .code_type = code_type,
        .finalizing_thread = (const _Atomic uintptr_t *)(runtime + finalizing),
        .value_of_key = value_of_key,
        .module = range,
        .evaluation_function = {table.bias + evaluation->st_value, evaluation->st_size},
    };
    python = &found;
}

void python_forget_module(struct address_range range)
{
    if (python && found.module.start == range.start) {
        python = NULL;
        is_taken = false;
    }
}
