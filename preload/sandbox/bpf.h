/* Classic BPF programs, as seccomp runs them. They are kept as text, which is also how they pass
 * through exec: each instruction is 16 hex digits, and any other character ends the program. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>

enum { BPF_TEXT_PER_INSTRUCTION = 16 };

/* Writes no terminator. */
void bpf_to_text(char *text, const struct sock_filter *instructions, size_t count);

/* The number of instructions at `text`. */
size_t bpf_length(const char *text);

/* Whether the program lets the kernel make the call. A faulty program allows nothing. */
bool bpf_allows(const char *text, const struct seccomp_data *call);
