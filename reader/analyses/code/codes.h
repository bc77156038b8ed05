/* Identities for code, by which frames are merged: a line, its function, or that one's module.
 * Equal identities are the same pointer, in every process and for every inlined copy. */
#pragma once

#include "reader/base/owner.h"
#include "reader/model/jump_map.h"
#include "reader/stream/script_code.h"

enum grain { GRAIN_LINE, GRAIN_FUNCTION, GRAIN_MODULE, GRAIN_COUNT };

/* Strings are raw text. */
struct code {
    uint32_t id; /* counts from 0 in the order of first use */
    /* What it is part of at each grain; itself at its own. Where there is no line, the function
     * stands in for it, or the call if the function has no name either. A module has nothing finer.
     */
    const struct code *at[GRAIN_COUNT];
    char *key;         /* has no folder, build id or address, unless it has no name: for diffs */
    char *name;        /* as from place_function_name(); for a module, its file's name */
    char *short_name;  /* without parameters and template arguments */
    char *plain_label; /* see function_label(), and place_call_name() for a call */
    const char *label; /* what views show: that, or more if it has namesakes */
    const char *place_in_label; /* its end, if only a file or address tells it from another */
    struct place place;         /* the first one seen; its file and line hold only at GRAIN_LINE */
    uint8_t asked, answers;     /* runtimes.c keeps its verdicts here, a bit for each */
    bool serves_scripts;        /* it has RANK_RUNTIME, and is no marker */
    enum script_rank rank;
};

/* Codes last as long as the owner. The trace may grow meanwhile. */
struct codes *codes_new(struct owner *owner, const struct trace *trace, struct symbols *symbols);

const struct trace *codes_trace(const struct codes *codes);
unsigned codes_count(const struct codes *codes);
const struct code *codes_at(const struct codes *codes, uint32_t id);

/* What the machine code shows of the frame's call; zeros if nothing. */
struct destination codes_frame_call(struct codes *codes, uint32_t frame);

/* Whether the frame's call is seen to lead straight to the function of the other frame. */
bool codes_frame_calls(struct codes *codes, uint32_t frame, uint32_t callee);

/* A frame's lines, innermost first: more than one if functions were inlined. Ends with NULL. */
const struct code *const *codes_of_frame(struct codes *codes, uint32_t frame);

/* Shows the function without what tells it from its namesakes, for where it stands for them all. */
void codes_drop_detail(struct codes *codes, const struct code *function);

/* Files are told apart by their names and up to three folders. */
enum { MOST_TELLING_COMPONENTS = 4 };

/* The last components of the path of its file or module, which it must have. */
const char *code_file_ending(const struct code *code, unsigned components);

bool code_is_in_script_file(const struct code *code);

static inline bool code_is_module(const struct code *code)
{
    return code->at[GRAIN_MODULE] == code;
}

static inline bool code_shares_its_name(const struct code *code)
{
    return code->label != code->plain_label;
}

/* Whether it is a line or a call, and not a function or module. */
static inline bool code_is_within_function(const struct code *code)
{
    return code->at[GRAIN_LINE] == code && code->at[GRAIN_FUNCTION] != code;
}

static inline bool code_is_line(const struct code *code)
{
    return code_is_within_function(code) && code->place.location.file && code->place.location.line;
}

struct code_walk {
    struct codes *codes;
    uint32_t callers;               /* the frames that are left */
    const struct code *const *next; /* within the frame, or NULL */
    bool skips_runtime;             /* it leaves out what only serves scripts */
};

static inline struct code_walk codes_of_stack(struct codes *codes, uint32_t stack)
{
    return (struct code_walk){.codes = codes, .callers = stack};
}

/* The stack's lines, innermost first, and then NULL. */
const struct code *next_code(struct code_walk *walk);
