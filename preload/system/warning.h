/* The shim's only output: a line on stderr about a setting or a ring that it cannot use. */
#pragma once

/* Writes "libtrace: " and the strings to stderr as one line. Only while a process is starting. */
#define warn(...) warn_with_parts((const char *const[]){__VA_ARGS__, 0})

void warn_with_parts(const char *const *parts);

/* If set, they are added to this instead. */
extern struct text *diverted_warnings;

/* strerrordesc_np, or what loader/older_glibc.c has put in its place. */
extern const char *(*describe_error)(int error);

/* The description of a negative errno, in English. */
const char *error_text(long error);
