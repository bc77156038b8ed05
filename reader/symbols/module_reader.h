/* Everything that one module's files say about its addresses. It keeps no descriptor open. */
#pragma once

#include "reader/symbols/search.h"

struct module_reader;

/* Never NULL: without files, every answer is empty. Answers' strings are kept in `strings`. */
struct module_reader *module_reader_new(struct search *search, const struct module *module,
                                        GStringChunk *strings);
void module_reader_free(struct module_reader *reader);

/* Roughly the memory that it holds. */
uint64_t module_reader_weight(const struct module_reader *reader);

/* The caller frees the result with g_free(). */
struct symbol *module_reader_find(struct module_reader *reader, uint64_t address);

/* A symbol with `count` empty locations. */
struct symbol *symbol_new(uint32_t count);
