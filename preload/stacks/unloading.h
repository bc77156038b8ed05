/* Keeps a module in place while a thread reads it that has no hold on it. A reader never waits: it
 * does without. Only a thread that unloads does, for as long as such a reading takes. */
#pragma once

#include <stdbool.h>

void unloading_start_process(void);

/* False while a module may be going. Otherwise none goes until the second call. */
bool unloading_hold_off(void);
void unloading_allow(void);

/* Around whatever may unmap a module or free its link_map. */
void unloading_begin(void);
void unloading_end(void);
