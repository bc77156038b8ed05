/* Code without unwind data that runtimes bring: what V8, the JVM and others generate, V8's built-in
 * functions, and Go's. This is the walker's walker_host_keeps_frame_pointers(). Lock-free. */
#pragma once

#include <link.h>
#include <stdint.h>

void generated_code_start_process(void);

void generated_code_notice_module(const struct link_map *map);
void generated_code_forget_module(const struct link_map *map);

/* The id for a return address that is in no module. */
uint32_t generated_frame_id(uintptr_t address);

/* At the process's end: leaves in the ring what a reader needs in order to name those frames. */
void generated_code_save(void);
