/* `-- PROGRAM` as a source, and the flags that set how it is traced. */
#pragma once

#include "reader/attach/attach.h"
#include "reader/commands/options.h"
#include "reader/model/source.h"
#include "reader/scan/inspector.h"
#include "reader/sources/ocaml/numbering.h"

extern const struct option_group tracing_options;

/* Those of them that `attach` takes, and what they have said. */
extern const struct option_group attaching_options;
struct attach_options read_attach_options(const char *library);

/* For a result that other text would spoil: a program that is run will write to stderr instead. */
void reserve_standard_output(void);

/* As option_flag, for a flag that asks for such a result. */
option_parser option_json;

/* Gives a program that is run this variable. */
void set_for_program(const char *variable, const char *value);

/* What --allocator named, or NULL. */
const char *chosen_allocator(void);

/* False if one of tracing_options was given, which is a mistake without a program. */
bool check_no_tracing_options(GError **error);

/* NULL on failure, with an error as from child_start(). */
struct source *open_program(struct trace *trace, char *const *argv, enum numbering ocaml_numbering,
                            struct inspection_request inspection, GError **error);

/* The mode that --mode chooses for a running process. Fails for the other tracing options. */
bool read_capture_mode(enum trace_mode *mode, GError **error);
