/* The walker's host for tests: it can turn ids back into addresses. */
#pragma once

#include "preload/walker/walker.h"

uintptr_t host_address_of(uint32_t id);
enum frame_kind host_kind_of(uint32_t id);
uint32_t host_id_count(void);
size_t host_memory_used(void);

/* While set, the walker gets no more memory. */
void host_refuse_memory(bool refuse);
