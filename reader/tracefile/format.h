/* The numbers of the .trace format, which docs/trace-format.md describes. Only ever append. */
#pragma once

#define TRACE_FILE_MAGIC "\x89LTRACE\n"

enum {
    TRACE_FILE_VERSION = 2,
    MAGIC_SIZE = 8,
    FILE_HEADER_SIZE = 16,
    CHUNK_HEADER_SIZE = 36,
};

/* A reader refuses a file that is past these. */
enum {
    MAX_CHUNK_BYTES = 32 << 20, /* stored, and also decompressed */
    MAX_TABLE_EXPANSION = 64,   /* so that a reader's memory is bounded by the file's size */
    MAX_CHUNK_EVENTS = 1 << 18,
    MAX_TEXT_BYTES = 128 << 10,
    MAX_PROCESSES = 1 << 22,
    MAX_THREADS = 1 << 26,
    MAX_STACKS = 1 << 30,
    MAX_STACK_DEPTH = 65535,
    MAX_ENTRIES = 1 << 26, /* modules, frames, strings or names */
    MAX_LOCATIONS = 1024,
    MAX_NOTES = 4096,
};

enum chunk_kind {
    CHUNK_TABLES = 1,
    CHUNK_EVENTS,
    CHUNK_SYMBOLS,
    CHUNK_END,
    CHUNK_DIGEST_EVENTS,
    CHUNK_DIGEST_FIGURES,
};

enum chunk_flag {
    CHUNK_RESTARTS = 1,    /* its events decode without those before it */
    CHUNK_LEARNS_STEP = 2, /* with CHUNK_RESTARTS; see time_prediction.h */
};

enum section {
    SECTION_PADDING,
    SECTION_RECORDS,
    SECTION_CALLERS,
    SECTION_FRAMES,
    SECTION_OPERATIONS,
    SECTION_THREADS,
    SECTION_STYLES,
    SECTION_SHAPES,
    SECTION_STACKS,
    SECTION_SIZES,
    SECTION_ADDRESSES,
    SECTION_REUSES,
    SECTION_RELEASES,
    SECTION_DURATIONS,
    SECTION_GENERIC,
    SECTION_LONG_TIMES,
    SECTION_TIME_UNITS,
    SECTION_TIMES,
    SECTION_USER_EVENTS,
    SECTION_LOG_STEPS,
    SECTION_FIGURES,
    SECTION_COUNT
};

enum record_tag {
    RECORD_STRING = 1,
    RECORD_MODULE,
    RECORD_FRAME,
    RECORD_PROCESS,
    RECORD_PROCESS_STATE,
    RECORD_THREAD,
    RECORD_WALL_ANCHOR,
    RECORD_UNTRACED,
    RECORD_NOTE,
    RECORD_DAMAGED,
    RECORD_SYMBOL,
    RECORD_NAME,
    RECORD_ABSENT,
    RECORD_FUNCTION,
    RECORD_JUMP_MAP,
    RECORD_TAG_COUNT
};
