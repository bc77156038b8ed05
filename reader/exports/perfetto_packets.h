/* A Perfetto trace is a run of packets, which here all belong to one sequence. */
#pragma once

#include "reader/exports/protobuf.h"
#include "reader/stream/stream.h"

enum packet_field {
    PACKET_CLOCK_SNAPSHOT = 6,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_PROFILE = 37,
    PACKET_TRACK_DESCRIPTOR = 60,
};

struct packets {
    struct output *out;
    const struct stream *stream;
    struct protobuf message;

    /* Set by the first packet. */
    uint32_t sequence; /* differs from trace to trace, so that their files can be joined */
    uint64_t wall_offset_ns;

    size_t packet, content;
};

/* Opens a packet and the one message in it. `time_ns` is on the events' clock, or 0 for none. */
struct protobuf *packet_open(struct packets *packets, enum packet_field content, uint64_t time_ns);
void packet_close(struct packets *packets);
