#include "reader/exports/perfetto_packets.h"

#include "reader/exports/tracks/drawing.h"

enum { TRACE_PACKET = 1 };
enum { FIRST_SEQUENCE = 2, SEQUENCE_COUNT = 268435399 }; /* a prime, for clocks that are coarse */
enum { STATE_CLEARED = 1, NEEDS_STATE = 2 };
enum { SNAPSHOT_CLOCK = 1, SNAPSHOT_CLOCK_ID = 1, SNAPSHOT_CLOCK_TIME = 2 };
enum { ID_OF_REALTIME = 1, ID_OF_MONOTONIC_COARSE = 4, ID_OF_BOOTTIME = 6 };

static void open_with_flags(struct packets *packets, enum packet_field content, uint64_t time_ns,
                            unsigned flags)
{
    struct protobuf *message = &packets->message;
    packets->packet = protobuf_open(message, TRACE_PACKET);
    if (time_ns)
        protobuf_number(message, PACKET_TIMESTAMP, time_ns + packets->wall_offset_ns);
    protobuf_number(message, PACKET_SEQUENCE_ID, packets->sequence);
    protobuf_number(message, PACKET_SEQUENCE_FLAGS, flags);
    packets->content = protobuf_open(message, content);
}

/* Every time is written as wall time, and the snapshot says that Perfetto's clocks all equal that.
 * Unlike a real reading of a host's clocks, it stays true when another host's file is appended. */
static void begin_sequence(struct packets *packets)
{
    static const unsigned clocks[] = {ID_OF_REALTIME, ID_OF_MONOTONIC_COARSE, ID_OF_BOOTTIME};
    struct protobuf *message = &packets->message;
    packets->wall_offset_ns = wall_offset_at_start(packets->stream);
    uint64_t start_ns = stream_times(packets->stream).start_ns + packets->wall_offset_ns;
    packets->sequence = (uint32_t)(start_ns % SEQUENCE_COUNT) + FIRST_SEQUENCE;

    open_with_flags(packets, PACKET_CLOCK_SNAPSHOT, 0, STATE_CLEARED);
    for (size_t i = 0; i < G_N_ELEMENTS(clocks); i++) {
        size_t clock = protobuf_open(message, SNAPSHOT_CLOCK);
        protobuf_number(message, SNAPSHOT_CLOCK_ID, clocks[i]);
        protobuf_number(message, SNAPSHOT_CLOCK_TIME, 0);
        protobuf_close(message, clock);
    }
    packet_close(packets);
}

struct protobuf *packet_open(struct packets *packets, enum packet_field content, uint64_t time_ns)
{
    if (!packets->sequence)
        begin_sequence(packets);
    open_with_flags(packets, content, time_ns, NEEDS_STATE);
    return &packets->message;
}

void packet_close(struct packets *packets)
{
    protobuf_close(&packets->message, packets->content);
    protobuf_close(&packets->message, packets->packet);
    protobuf_flush(&packets->message, packets->out);
}
