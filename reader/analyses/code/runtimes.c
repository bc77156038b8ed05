#include "reader/analyses/code/runtimes.h"

#include <string.h>

#include "reader/analyses/code/extensions.h"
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
        "libc.so*",      "libc-2.*",      "libpthread.so*", "libdl.so*",
        "librt.so*",     "libresolv.so*", "libnss_*",       "libgcc_s.so*",
        "libstdc++.so*", "libc++.so*",    "libc++abi.so*",  "libtrace.so*",
        "libgfortran*",  "libquadmath*",  "libtcmalloc*",   NULL,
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
    static const char *const crates[] = {"alloc::*", "core::*", "hashbrown::*", NULL};
    const char *file = code->place.location.file;
    /* The last is where a distribution's own rustc has its sources. */
    if (file && (g_str_has_prefix(file, "/rustc/") || g_str_has_prefix(file, "/rust/deps/") ||
                 g_pattern_match_simple("/*/rustc-*/library/*", file)))
        return true;
    /* Those of `str`, slices and numbers name no crate. */
    bool is_method = *code->short_name == '<' && strstr(code->short_name, ">::");
    if (!(is_method || is_listed(code->short_name, crates)) || code_extends_standard_library(code))
        return false;
    if (file)
        return g_str_has_suffix(file, ".rs");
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
        "__rust_*",   "__rdl_*",          "__rustc*",
        "_gfortran*", "__cxa_allocate_*", "execute_native_thread_routine",
        NULL};
    static const char *const namespaces[] = {"std::*", "__gnu_cxx::*", NULL};
    const char *file = code->place.location.file;
    if (code->place.frame->kind == FRAME_SCRIPT || code->place.frame->kind == FRAME_GENERATED)
        return false;
    return code_is_in_system_library(code) || is_listed(code->short_name, names) ||
           (is_listed(code->short_name, namespaces) && !code_extends_standard_library(code)) ||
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
        "operator new*",
        "strdup",
        "strndup",
        "wcsdup",
        "reallocarray",
        "xmalloc",
        "xcalloc",
        "xrealloc",
        "xreallocarray",
        "xzalloc",
        "xstrdup",
        "xstrndup",
        "xmemdup",
        "zmalloc",
        "zmalloc_usable",
        "zmalloc_no_tcache",
        "zmalloc_with_flags",
        "zcalloc",
        "zcalloc_num",
        "zcalloc_usable",
        "zrealloc",
        "zrealloc_usable",
        "zrealloc_with_flags",
        "g_malloc*",
        "g_realloc*",
        "g_try_malloc*",
        "g_try_realloc*",
        "g_strdup",
        "g_strndup",
        "g_memdup*",
        "g_slice_alloc*",
        "g_strdup_printf",
        "g_strdup_vprintf",
        "g_vasprintf",
        "g_strconcat",
        "CRYPTO_malloc",
        "CRYPTO_zalloc",
        "CRYPTO_realloc",
        NULL,
    };
    return code->place.frame->kind != FRAME_SCRIPT && is_listed(plain_name(code), names);
}

bool code_is_known_allocator(const struct code *code)
{
    return answer_once(code, KNOWN_ALLOCATOR, is_known_allocator);
}

/* Whatever is allocated beneath these stays with the runtime, which never loses it. */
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
    "res_init",
    "resolv_context_*",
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
    /* tcmalloc's start, and its debug build's queue of freed blocks */
    "TCMallocGuard::TCMallocGuard",
    "MallocExtension::Register",
    "MallocBlock::ProcessFreeQueue",
    /* C++ and Rust */
    "std::ios_base::sync_with_stdio",
    "std::ios_base::Init::*",
    "std::locale::global",
    "std::rt::*",
    "std::io::stdio::*",
    "std::thread::current::*",
    "std::sys::pal::unix::stack_overflow::*",
    /* the debug information that Rust reads for a backtrace */
    "std::backtrace_rs::symbolize::*",
    "<std::backtrace_rs::symbolize::*",
    "std::sys::backtrace::_print_fmt*",
    "<<std::sys::backtrace::BacktraceLock>::print::*",
    "<std::sys::backtrace::BacktraceLock::print::*",
    NULL,
};

static bool keeps_its_blocks(const struct code *code)
{
    return is_listed(plain_name(code), keepers_by_name);
}

/* What is allocated beneath these is the program's, whoever called them. */
static bool works_for_program(const struct code *code)
{
    static const char *const names[] = {
        "omp_alloc",
        "omp_aligned_*",
        "omp_calloc",
        "omp_realloc",
        "GOMP_alloc",
        "omp_target_alloc",
        "kmp_malloc",
        "std::io::stdio::Stdin::read_line",
        "std::backtrace::lazy_resolve*",
        NULL,
    };
    return is_listed(code->short_name, names) ||
           strstr(code->short_name, "__rust_begin_short_backtrace");
}

/* These allocate a handle's own blocks nearby, and fill their caches further down. */
static bool fills_cache_at(const struct code *code, unsigned depth)
{
    const char *name = plain_name(code);
    return (depth > 1 && g_str_equal(name, "newlocale")) ||
           (depth > 2 && g_str_equal(name, "gconv_open"));
}

static bool is_in_libc(const struct code *code)
{
    return g_str_has_prefix(code->at[GRAIN_MODULE]->name, "libc.so");
}

static bool is_unnamed_in_libc(const struct code *code)
{
    return !code->place.location.function && is_in_libc(code);
}

/* A constructor that ends in a tail call leaves no frame between the loader and what it called.
 * The loader itself calls only the libraries' constructors, and libc's private functions. */
static bool loader_would_call(const struct code *callee)
{
    if (!callee || !callee->place.location.function)
        return !callee || code_is_in_system_library(callee);
    if (is_in_libc(callee))
        return g_str_has_prefix(plain_name(callee), "dl_");
    return code_is_in_system_library(callee) && !code_is_known_allocator(callee) &&
           !g_str_has_prefix(callee->short_name, "std::");
}

/* OpenMP keeps its teams, tasks and threads. Only `omp_alloc` and its like hand blocks out. A task
 * that ends in a tail call leaves no frame either, so only what OpenMP itself allocated counts. */
static bool is_openmps_own(const struct frame *caller, const struct code *innermost,
                           const struct code *entry)
{
    static const char *const allocators[] = {"gomp_malloc*", "gomp_realloc", "gomp_aligned_alloc",
                                             NULL};
    return (caller->is_openmps_own_call || is_listed(innermost->name, allocators)) &&
           (!strstr(entry->name, "alloc") || strstr(entry->name, "task") ||
            is_listed(entry->name, allocators));
}

/* The runtime calls `operator new` also where the program has linked or replaced it. The other
 * names are those of its parts where it is linked statically, and a program may have them too. */
static bool may_be_runtimes(const struct code *code)
{
    static const char *const names[] = {"operator new*",    "htab_create",
                                        "htab_expand",      "gimli::*",
                                        "addr2line::*",     "miniz_oxide::*",
                                        "TCMallocGuard::*", "MallocExtension::*",
                                        "MallocBlock::*",   NULL};
    return code_is_standard(code) ||
           is_listed(code->short_name + strspn(code->short_name, "<"), names);
}

bool site_is_nameless_reserve(struct codes *codes, const struct site *site)
{
    enum { UP_TO_GCC_12 = 72704, SINCE_GCC_13 = 73728 };
    struct amount held = site->amount;
    if (held.bytes != held.blocks * UP_TO_GCC_12 && held.bytes != held.blocks * SINCE_GCC_13)
        return false;
    struct code_walk walk = codes_of_stack(codes, site->stack);
    const struct code *code = next_code(&walk), *caller = next_code(&walk);
    if (!caller || code->place.location.function)
        return false;
    /* These run the constructors. What calls `main` or a thread's function has another name. */
    return module_is_loader(caller->place.module) ||
           (is_in_libc(caller) && (g_str_equal(caller->name, "call_init") ||
                                   g_str_equal(caller->name, "__libc_start_main")));
}

bool stack_is_runtimes_own(struct codes *codes, uint32_t stack)
{
    /* Tail calls can hide the name that the program called. What libc hands out is then allocated
     * within a call or two, and what it keeps, such as the time zone, further down. */
    enum { DEEP_IN_LIBC = 3 };
    const struct trace *trace = codes_trace(codes);
    struct code_walk walk = codes_of_stack(codes, stack);
    const struct code *code, *innermost = NULL, *entry = NULL, *openmp_entry = NULL;
    unsigned depth = 0, depth_in_libc = 0;
    for (; (code = next_code(&walk)) && may_be_runtimes(code); entry = code, depth++) {
        bool is_loader = module_is_loader(code->place.module);
        if (works_for_program(code) || (is_loader && !loader_would_call(entry)))
            return false;
        if (is_loader || answer_once(code, KEEPER, keeps_its_blocks) || fills_cache_at(code, depth))
            return true;
        innermost = innermost ? innermost : code;
        openmp_entry = is_in_openmp(code) ? code : openmp_entry;
        depth_in_libc += is_in_libc(code);
    }
    if (openmp_entry)
        return is_openmps_own(trace_frame(trace, trace_stack(trace, stack).frame), innermost,
                              openmp_entry);
    /* libstdc++'s reserve for exceptions, where that library is linked statically. */
    if (code && g_str_has_prefix(code->name, "_GLOBAL__sub_I_eh_alloc"))
        return true;
    /* Without a caller, the unnamed code is what starts a thread. */
    bool is_deep = code && depth_in_libc == depth && depth >= DEEP_IN_LIBC;
    return is_deep && is_unnamed_in_libc(entry);
}
