/* What happened at the address of --address: the blocks and mappings that held it, in order. */
#pragma once

#include "reader/analyses/blocks/block_life.h"
#include "reader/stream/stream.h"

struct chapter {
    enum { CHAPTER_BLOCK, CHAPTER_MAPPING, CHAPTER_STRAY_FREE } kind;
    uint32_t process;
    struct block_life life; /* a stray free has only the end */
};

struct address_story {
    const struct stream *stream;
    uint64_t count, most_kept;
    struct block set_aside; /* the latest; see step_sets_sample_aside() */
    GQueue chapters;        /* struct chapter: the latest to end */
};

/* Becomes a consumer of the stream. `most_kept` is 0 for all. */
struct address_story *address_story_new(struct stream *stream, uint64_t most_kept);
