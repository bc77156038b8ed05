#include "reader/analyses/code/runtimes.h"

#include <string.h>

#include "reader/stream/installed_code.h"

/* A pattern is a whole name, or ends with `*`. */
static bool is_listed(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        if (**patterns != *name)
            continue;
        size_t length = strcspn(*patterns, "*");
        if (strncmp(name, *patterns, length) == 0 && ((*patterns)[length] || !name[length]))
            return true;
    }
    return false;
}

/* glibc knows one function as `strdup`, `__strdup` and `__GI___strdup`. */
static const char *plain_name(const struct code *code)
{
    const char *name = code->short_name;
    if (g_str_has_prefix(name, "__GI_"))
        name += strlen("__GI_");
    return name + strspn(name, "_");
}

enum question {
    IN_SYSTEM_MODULE = 1,
    IN_OPENMP_MODULE = 2,
    STANDARD = 4,
    KNOWN_ALLOCATOR = 8,
    KEEPER = 16,
    IN_SYSTEM_LIBRARY = 32,
    STARTER = 64,
    LAMBDA = 128
};

/* A large trace asks the same of one code for thousands of stacks. */
static bool answer_once(const struct code *code, enum question question,
                        bool (*judge)(const struct code *code))
{
    struct code *memory = (struct code *)code;
    if (!(code->asked & question) && judge(code))
        memory->answers |= question;
    memory->asked |= question;
    return code->answers & question;
}

static bool is_openmp_module(const struct code *module)
{
    static const char *const libraries[] = {"libgomp*", "libomp.so*", "libomp-*", "libiomp5*",
                                            NULL};
    return is_listed(module->name, libraries);
}

static bool is_in_openmp(const struct code *code)
{
    static const char *const linked_statically[] = {"GOMP_*", "gomp_*", NULL};
    return answer_once(code->at[GRAIN_MODULE], IN_OPENMP_MODULE, is_openmp_module) ||
           is_listed(code->name, linked_statically);
}

static bool is_system_module(const struct code *module)
{
    static const char *const libraries[] = {
        "libc.so*",      "libc-2.*",     "libpthread.so*", "libdl.so*",     "librt.so*",
        "libresolv.so*", "libnss_*",     "libgcc_s.so*",   "libstdc++.so*", "libc++.so*",
        "libc++abi.so*", "libtrace.so*", "libgfortran*",   "libquadmath*",  NULL,
    };
    return module_is_loader(module->place.module) || is_listed(module->name, libraries);
}

static bool is_in_system_library(const struct code *code)
{
    return answer_once(code->at[GRAIN_MODULE], IN_SYSTEM_MODULE, is_system_module) ||
           is_in_openmp(code);
}

bool code_is_in_system_library(const struct code *code)
{
    return answer_once(code, IN_SYSTEM_LIBRARY, is_in_system_library);
}

static bool is_starter(const struct code *code)
{
    static const char *const names[] = {"__libc_start_call_main", "__libc_start_main",
                                        "start_thread", NULL};
    return g_str_has_prefix(code->at[GRAIN_MODULE]->name, "libc.so") &&
           g_strv_contains(names, code->name);
}

bool code_starts_program_or_thread(const struct code *code)
{
    return answer_once(code, STARTER, is_starter);
}

/* As GCC, clang and rustc name them. */
static bool is_lambda(const struct code *code)
{
    const char *name = code->short_name;
    return g_str_equal(name, "operator()") || strstr(name, "{lambda") || strstr(name, "::$_") ||
           strstr(name, "{closure");
}

bool code_is_lambda(const struct code *code)
{
    return answer_once(code, LAMBDA, is_lambda);
}

/* Any C++ program may have a namespace `core` or `alloc`, so the name alone is not enough. */
static bool is_in_rust_library(const struct code *code)
{
    static const char *const crates[] = {
        "alloc::*", "core::*",       "hashbrown::*",   "<std::*",          "<alloc::*",
        "<core::*", "<hashbrown::*", "<T as alloc::*", "<str as alloc::*", NULL,
    };
    const char *file = code->place.location.file;
    if (file && g_str_has_prefix(file, "/rustc/"))
        return true;
    if (!is_listed(code->short_name, crates))
        return false;
    if (file)
        return g_str_has_suffix(file, ".rs") &&
               (strstr(file, "library/") || strstr(file, "hashbrown"));
    /* Only C++ symbols end with parameters. Rust has parentheses only within angle brackets. */
    const char *parenthesis = strrchr(code->name, ')');
    return !parenthesis || strchr(parenthesis, '>');
}

/* What cgo puts between a Go function and the C function that it calls. */
static bool is_cgo_glue(const struct code *code)
{
    static const char *const names[] = {"_cgo_*", "runtime.asmcgocall*", "runtime.cgocall", NULL};
    return is_listed(code->name, names) || strstr(code->name, "._Cfunc_") ||
           strstr(code->name, "._C2func_") || strstr(code->name, "._cgo_");
}

static bool is_standard(const struct code *code)
{
    static const char *const names[] = {
        "std::*", "__gnu_cxx::*", "__rust_*", "__rdl_*", "__rustc*", "_gfortran*", NULL,
    };
    const char *file = code->place.location.file;
    if (code->place.frame->kind == FRAME_SCRIPT || code->place.frame->kind == FRAME_GENERATED)
        return false;
    return code_is_in_system_library(code) || is_listed(code->short_name, names) ||
           is_in_rust_library(code) || is_cgo_glue(code) || (file && strstr(file, "/include/c++/"));
}

bool code_is_standard(const struct code *code)
{
    return answer_once(code, STANDARD, is_standard);
}

bool code_is_users(const struct code *code)
{
    const struct place *place = &code->place;
    const char *file = place->location.file;
    if (place->frame->kind == FRAME_SCRIPT || place->frame->kind == FRAME_GENERATED)
        return code->rank == RANK_USERS;
    if (!place->location.function || code_is_standard(code) || g_str_equal(code->name, "_start"))
        return false;
    bool is_shared = strstr(code->at[GRAIN_MODULE]->name, ".so");
    if (!file)
        return !is_shared && !module_is_installed(place->module);
    return !(is_shared && module_is_installed(place->module)) &&
           !g_str_has_prefix(file, "/usr/include/") && !strstr(file, "cargo/registry/");
}

static bool is_known_allocator(const struct code *code)
{
    static const char *const names[] = {
        "operator new*",    "strdup",      "strndup",     "wcsdup",         "reallocarray",
        "xmalloc",          "xcalloc",     "xrealloc",    "xreallocarray",  "xzalloc",
        "xstrdup",          "xstrndup",    "xmemdup",     "zmalloc*",       "zcalloc*",
        "zrealloc*",        "g_malloc*",   "g_realloc*",  "g_try_malloc*",  "g_try_realloc*",
        "g_strdup",         "g_strndup",   "g_memdup*",   "g_slice_alloc*", "g_strdup_printf",
        "g_strdup_vprintf", "g_vasprintf", "g_strconcat", "CRYPTO_malloc",  "CRYPTO_zalloc",
        "CRYPTO_realloc",   NULL,
    };
    return code->place.frame->kind != FRAME_SCRIPT && is_listed(plain_name(code), names);
}

bool code_is_known_allocator(const struct code *code)
{
    return answer_once(code, KNOWN_ALLOCATOR, is_known_allocator);
}

/* Whatever is allocated beneath these stays with the runtime. */
static const char *const keepers_by_name[] = {
    /* stdio's buffers */
    "IO_file_doallocate",
    "IO_wfile_doallocate",
    "register_printf_*",
    /* locales, messages and time zones */
    "setlocale",
    "nl_*",
    "gconv_load_*",
    "gconv_read_conf",
    "gconv_find_shlib",
    "wcsmbs_*",
    "textdomain",
    "bindtextdomain",
    "bind_textdomain_codeset",
    "set_binding_values",
    "dcigettext",
    "dcgettext",
    "strerror*",
    "strsignal",
    "tzset*",
    "tz_convert",
    "tzfile_*",
    "mktime",
    "strftime*",
    "localtime*",
    "gmtime*",
    "ctime*",
    "timegm",
    "syslog*",
    "vsyslog*",
    /* the first use of wide characters, which loads their converters */
    "wprintf*",
    "vwprintf*",
    "swprintf*",
    "vswprintf*",
    "fwide",
    "putwchar*",
    "btowc",
    "wctob",
    "mb*",
    "wctomb*",
    "wcrtomb*",
    "wcstombs*",
    "wcsrtombs*",
    "wcsnrtombs*",
    /* the name service */
    "nss_*",
    "getpw*",
    "getgr*",
    "gethostby*",
    "getservby*",
    "getprotoby*",
    "res_*",
    "resolv_*",
    /* threads, exit handlers, the environment and the loader */
    "pthread_create*",
    "pthread_setspecific*",
    "register_atfork",
    "cxa_atexit",
    "new_exitfn",
    "on_exit",
    "cxa_thread_atexit*",
    "add_to_environ",
    "setenv",
    "putenv",
    "dlerror*",
    "dlopen",
    "dlmopen",
    "dlsym",
    "dlvsym",
    "libc_dlopen_mode",
    /* Fortran's units, formats and generator; its array functions allocate for the program */
    "gfortran_st_*",
    "gfortran_transfer_*",
    "gfortran_random_*",
    "gfortran_arandom_*",
    "gfortrani_init_units",
    "data_transfer_init",
    /* C++ and Rust */
    "std::ios_base::sync_with_stdio",
    "std::ios_base::Init::*",
    "std::locale::global",
    "std::locale::locale",
    "std::locale::_Impl::*",
    "std::__use_cache*",
    "std::__numpunct_cache*",
    "std::rt::*",
    "std::io::stdio::*",
    "std::thread::current::*",
    NULL,
};

static bool keeps_its_blocks(const struct code *code)
{
    return module_is_loader(code->place.module) || is_listed(plain_name(code), keepers_by_name);
}

/* These both fill a cache and allocate for the program, at different depths beneath them. */
static bool fills_cache_at(const struct code *code, unsigned depth)
{
    static const char *const near[] = {"std::num_put::_M_insert*", "std::num_get::_M_extract*",
                                       NULL};
    static const char *const far[] = {"newlocale", "gconv_open", NULL};
    return is_listed(plain_name(code), depth <= 1 ? near : far);
}

/* OpenMP keeps its teams, tasks and threads. Only `omp_alloc` and its like hand blocks out. */
static bool openmp_hands_out(const struct code *entry)
{
    return strstr(entry->name, "alloc") && !strstr(entry->name, "task");
}

static bool is_unnamed_in_libc(const struct code *code)
{
    return !code->place.location.function &&
           g_str_has_prefix(code->at[GRAIN_MODULE]->name, "libc.so");
}

const struct code *unnamed_keeper_in_stack(struct codes *codes, uint32_t stack)
{
    struct code_walk walk = codes_of_stack(codes, stack);
    const struct code *code = next_code(&walk);
    if (!code || strcmp(plain_name(code), "tsearch") != 0)
        return NULL;
    code = next_code(&walk);
    return code && is_unnamed_in_libc(code) ? code->at[GRAIN_FUNCTION] : NULL;
}

bool stack_belongs_to_runtime(struct codes *codes, GHashTable *keepers, uint32_t stack)
{
    /* Tail calls can hide the name that the program called. What libc hands out is then allocated
     * within a call or two, and what it keeps, such as the time zone, further down. */
    enum { DEEP_IN_LIBC = 3 };
    struct code_walk walk = codes_of_stack(codes, stack);
    const struct code *entry = NULL;
    unsigned depth = 0;
    const struct code *code;
    const struct code *openmp_entry = NULL;
    for (; (code = next_code(&walk)) && code_is_standard(code); entry = code, depth++) {
        if (is_in_openmp(code))
            openmp_entry = code;
        if (answer_once(code, KEEPER, keeps_its_blocks) ||
            g_hash_table_contains(keepers, code->at[GRAIN_FUNCTION]) || fills_cache_at(code, depth))
            return true;
    }
    if (openmp_entry)
        return !openmp_hands_out(openmp_entry);
    /* libstdc++'s reserve for exceptions, where that library is linked statically. */
    if (code && g_str_has_prefix(code->name, "_GLOBAL__sub_I_eh_alloc"))
        return true;
    return depth >= DEEP_IN_LIBC && is_unnamed_in_libc(entry);
}
