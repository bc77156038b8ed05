/* A hook without a version serves callers of every version. That is wrong for the few functions of
 * which the C library keeps an older one that behaves otherwise, so those are exported under both.
 * The linker learns the versions from versions.map, and hides the names that begin with `old_`. */
#pragma once

#define EXPORT_AS(function, symbol) __asm__(".symver " #function ", " symbol);
#define TWO_VERSIONS(name, old, current) \
    EXPORT_AS(old_##name, #name "@GLIBC_" old) EXPORT_AS(name, #name "@@@GLIBC_" current)

#if defined(__x86_64__)
#define VERSIONS_OF_SPAWN(name) TWO_VERSIONS(name, "2.2.5", "2.15")
#define VERSIONS_OF_REALPATH TWO_VERSIONS(realpath, "2.2.5", "2.3")
#define VERSIONS_OF_QUICK_EXIT TWO_VERSIONS(quick_exit, "2.10", "2.24")
#elif defined(__aarch64__)
#define VERSIONS_OF_SPAWN(name)
#define VERSIONS_OF_REALPATH
#define VERSIONS_OF_QUICK_EXIT TWO_VERSIONS(quick_exit, "2.17", "2.24")
#else
#define VERSIONS_OF_SPAWN(name)
#define VERSIONS_OF_REALPATH
#define VERSIONS_OF_QUICK_EXIT
#endif

/* For a function that the C library may lack, and that programs probe for. Only a caller that was
 * linked against that version finds the hook, which must be named `only_NAME`. */
#define ONLY_IN_VERSION(name, version) EXPORT_AS(only_##name, #name "@GLIBC_" version)
