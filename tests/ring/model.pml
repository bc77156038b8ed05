/* The ring's protocol, for Spin: claim.c, lane.h and cursor.c, and the reader's count of losses.
 *
 * A step is one access to shared memory, so every interleaving is tried, among them a writer that
 * stops within an event for a whole lap. Memory is sequentially consistent, the ring has its final
 * size, and nothing is stamped.
 *
 *     -DRECORDER     the reader is a recorder: nothing that was published may be lost
 *     -DNO_RECHECK   the reader trusts its copy without looking at the sequence again
 *     -DNO_SKIP      a claimer takes a block that is being written
 *     -DNO_WAIT      a claimer does not wait for the recorder
 */
#define BLOCKS 2
#define LANES 2
#define ROOM 2 /* records in a block */
#ifndef SLOW_EVENTS
#define SLOW_EVENTS 2
#endif
#ifndef FAST_EVENTS
#define FAST_EVENTS 3
#endif

#define OPEN 0
#define WRITING 1
#define SEALED 2
#define CONTROL(sequence, length, state) ((sequence) * 16 + (length) * 4 + (state))
#define SEQUENCE(word) ((word) / 16)
#define LENGTH(word) ((word) / 4 % 4)
#define STATE(word) ((word) % 4)
#define IN_STATE(word, state) ((word) - STATE(word) + (state))

/* Names an event. A block's header holds the name of its first. */
#define EVENT(lane, number) ((lane) * 16 + (number) + 1)
#define LANE_OF(event) (((event) - 1) / 16)
#define NUMBER_OF(event) (((event) - 1) % 16)
#define HALF_WRITTEN 255

byte control[BLOCKS], drained[BLOCKS], header[BLOCKS], records[BLOCKS * ROOM];
byte next_ticket;
byte row_events[LANES];

/* These are for the checks, and no part of the ring. */
byte dropped; /* events for which there was no block */
byte writers_done;
bool news; /* without it the recorder sleeps, so a wait that cannot end shows as a deadlock */

#ifdef RECORDER
#define ANNOUNCE news = true
#else
#define ANNOUNCE skip
#endif

#if defined(RECORDER) && !defined(NO_WAIT)
#define RECORDER_NEEDS(word) (LENGTH(word) != 0 && drained[block] != IN_STATE(word, OPEN))
#else
#define RECORDER_NEEDS(word) false
#endif

#ifdef NO_SKIP
#define IS_WRITING(word) false
#else
#define IS_WRITING(word) (STATE(word) == WRITING)
#endif

inline take_block()
{
    seen = control[block];
    if
    :: IS_WRITING(seen) || seen > mine -> d_step { tries++; seen = 0 }
    :: else ->
        if
        :: RECORDER_NEEDS(seen) ->
            d_step {
                if
                :: control[block] == seen -> seen = IN_STATE(seen, SEALED); control[block] = seen
                :: else
                fi
            }
            !RECORDER_NEEDS(seen) || control[block] != seen
        :: else
        fi
        d_step {
            if
            :: control[block] == seen -> control[block] = mine; opened = true
            :: else
            fi
            seen = 0
        }
    fi
}

inline open_new_block()
{
    do
    :: opened -> d_step { header[block] = EVENT(lane, row_events[lane]); tries = 0 }; break
    :: tries == BLOCKS -> d_step { mine = 0; tries = 0; dropped++ }; break
    :: else ->
        d_step {
            block = next_ticket % BLOCKS
            next_ticket++
            assert(next_ticket < 16) /* or a control word would not fit in its byte */
            mine = CONTROL(next_ticket, 0, WRITING)
        }
        take_block()
    od
}

proctype writer(byte lane; byte events)
{
    byte block, mine, seen, tries;
    bool opened;
    do
    :: row_events[lane] == events -> break
    :: else ->
        if
        :: d_step {
               mine != 0 && LENGTH(mine) < ROOM && control[block] == mine ->
               control[block] = IN_STATE(mine, WRITING)
               opened = true
           }
        :: !(mine != 0 && LENGTH(mine) < ROOM && control[block] == mine) -> open_new_block()
        fi
        if
        :: opened ->
            records[block * ROOM + LENGTH(mine)] = HALF_WRITTEN
            records[block * ROOM + LENGTH(mine)] = EVENT(lane, row_events[lane])
            d_step {
                /* A block is never reused while its owner may still store into it. */
                assert(control[block] == IN_STATE(mine, WRITING))
                mine = CONTROL(SEQUENCE(mine), LENGTH(mine) + 1, OPEN)
                control[block] = mine
                opened = false
                ANNOUNCE
            }
        :: else
        fi
        row_events[lane]++
    od
    atomic { writers_done++; block = 0; mine = 0; ANNOUNCE }
}

/* The reader's own. Of a lane's last copy it keeps the sequence, header and length. */
byte last_sequence[LANES], last_header[LANES], last_length[LANES];
byte accounted[LANES], counted[LANES], lost;
short awaited; /* a bit for each ticket */
byte cursor, end_ticket;
byte word, copy[2 * ROOM]; /* a new block's records wait in the second half */

#ifdef NO_RECHECK
#define STILL_ITS(sequence) true
#else
#define STILL_ITS(sequence) (SEQUENCE(control[((sequence) - 1) % BLOCKS]) == (sequence))
#endif

/* ring_cursor_extend(). Leaves the new length in `length`, or 0. */
inline copy_block(sequence, first, from, length)
{
    word = control[(sequence - 1) % BLOCKS]
    if
    :: SEQUENCE(word) == sequence && LENGTH(word) > from ->
        d_step { first = (from == 0 -> header[(sequence - 1) % BLOCKS] : first) }
        copy[0] = records[(sequence - 1) % BLOCKS * ROOM]
        copy[1] = records[(sequence - 1) % BLOCKS * ROOM + 1]
        length = (STILL_ITS(sequence) -> LENGTH(word) : 0)
#ifdef RECORDER
        d_step {
            if
            :: length -> drained[(sequence - 1) % BLOCKS] = IN_STATE(word, OPEN)
            :: else
            fi
        }
#endif
    :: else -> length = 0
    fi
}

inline deliver(first, from, length, start)
{
    for (at : from .. length - 1) {
        /* No torn event is delivered. */
        assert(copy[start + at] == first + at)
        /* Nor is one delivered twice, out of order, or after it was reported lost. */
        assert(NUMBER_OF(copy[start + at]) >= accounted[LANE_OF(first)])
        lost = lost + NUMBER_OF(copy[start + at]) - accounted[LANE_OF(first)]
        accounted[LANE_OF(first)] = NUMBER_OF(copy[start + at]) + 1
    }
    at = 0
}

inline extend_last(lane)
{
    if
    :: last_sequence[lane] != 0 ->
        copy_block(last_sequence[lane], last_header[lane], last_length[lane], grown)
        d_step {
            deliver(last_header[lane], last_length[lane], grown, 0)
            last_length[lane] = (grown -> grown : last_length[lane])
            grown = 0; word = 0; copy[0] = 0; copy[1] = 0
        }
    :: else
    fi
}

inline take_copy()
{
    d_step { copy[ROOM] = copy[0]; copy[ROOM + 1] = copy[1]; owner = LANE_OF(new_header) }
    /* The real reader would have to throw such a block away. */
    assert(ticket + 1 > last_sequence[owner])
    extend_last(owner)
    d_step {
        deliver(new_header, 0, new_length, ROOM)
        last_sequence[owner] = ticket + 1
        last_header[owner] = new_header
        last_length[owner] = new_length
    }
}

inline visit()
{
    if
    :: control[ticket % BLOCKS] < CONTROL(ticket + 1, 1, OPEN) -> awaited = awaited | (1 << ticket)
    :: else ->
        awaited = awaited & ~(1 << ticket)
        copy_block((ticket + 1), new_header, 0, new_length)
        if
        :: new_length -> take_copy()
        :: else
        fi
        d_step {
            word = 0; copy[0] = 0; copy[1] = 0; copy[ROOM] = 0; copy[ROOM + 1] = 0
            new_header = 0; new_length = 0; owner = 0
        }
    fi
}

inline round()
{
    counted[0] = row_events[0]
    counted[1] = row_events[1]
    end_ticket = next_ticket
    do
    :: d_step { ticket < cursor && !(awaited & (1 << ticket)) -> ticket++ }
#ifndef RECORDER
    :: d_step { ticket >= cursor && ticket + BLOCKS < end_ticket -> ticket++ }
#define WITHIN_REACH (ticket + BLOCKS >= end_ticket)
#else
#define WITHIN_REACH true
#endif
    :: (ticket < cursor -> awaited & (1 << ticket) : ticket < end_ticket && WITHIN_REACH) ->
        visit()
        ticket++
    :: d_step { ticket == end_ticket -> cursor = end_ticket; ticket = 0; end_ticket = 0 }; break
    od
    extend_last(0)
    extend_last(1)
    d_step {
        for (at : 0 .. LANES - 1) {
            if
            :: counted[at] > accounted[at] ->
                lost = lost + counted[at] - accounted[at]
                accounted[at] = counted[at]
            :: else
            fi
            counted[at] = 0
        }
        at = 0
    }
}

proctype reader()
{
    byte ticket, at, grown, owner, new_header, new_length;
    bool last_round;
    do
    :: !last_round ->
#ifdef RECORDER
        d_step { news -> news = false; last_round = writers_done == LANES }
#else
        last_round = writers_done == LANES
#endif
        round()
    :: else -> break
    od
    /* Delivered + lost = written, for each lane. */
    assert(accounted[0] == SLOW_EVENTS && accounted[1] == FAST_EVENTS)
#ifdef RECORDER
    assert(lost == dropped)
#endif
}

init
{
    atomic { run writer(0, SLOW_EVENTS); run writer(1, FAST_EVENTS); run reader() }
}
