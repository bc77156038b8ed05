#include "preload/stacks/python/interpreter.h"

#include "preload/loader/lookup.h"
#include "preload/stacks/python/layouts.h"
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
    for (size_t i = 0; i < PYTHON_LAYOUT_COUNT; i++)
        if (version >> 16 == (3U << 8 | python_layouts[i].minor))
            return &python_layouts[i];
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
        .layout_index = (unsigned)(layout - python_layouts),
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
