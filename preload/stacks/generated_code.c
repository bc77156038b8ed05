#include "preload/stacks/generated_code.h"

#include "preload/loader/lookup.h"
#include "preload/stacks/hotspot.h"
#include "preload/stacks/mixed_stacks.h"
#include "preload/stacks/perf_map.h"
#include "preload/stacks/readable.h"
#include "preload/state/dense_memory.h"
#include "preload/state/process.h"
#include "preload/state/program.h"
#include "preload/system/environment.h"
#include "preload/system/text.h"
#include "ringbuf/format/checksum.h"
#include "ringbuf/format/runtimes.h"
#include "ringbuf/system/clock.h"
#include "ringbuf/write/tables.h"

static _Atomic ring_ref frames; /* list of struct ring_generated_frame */

/* A JVM is never unloaded, so a forked child may keep this. */
static _Atomic(const struct link_map *) jvm;

static bool is_go(const struct link_map *module)
{
    return module_defines(module, "_cgo_topofstack") || module_defines(module, "crosscall2");
}

void generated_code_start_process(void)
{
    if (is_go(first_module()))
        process->ring.header->runtimes |= RING_RUNS_GO;
    frames = 0;
    perf_map_start_process();
}

void generated_code_notice_module(const struct link_map *map)
{
    if (module_is_hotspot(map))
        jvm = map;
}

void generated_code_forget_module(const struct link_map *map)
{
    if (jvm == map)
        jvm = NULL;
}

/* Without the option, compiled methods use the register for other things or leave it alone, and a
 * walk would pass over them without a sign. */
static bool jvm_keeps_frame_pointers(const struct link_map *module)
{
    _Atomic uint32_t *runtimes = &process->ring.header->runtimes;
    if (!(*runtimes & RING_RUNS_JAVA))
        *runtimes |= hotspot_option_is_on(module, "PreserveFramePointer")
                         ? RING_RUNS_JAVA
                         : RING_RUNS_JAVA | RING_JAVA_LACKS_FRAME_POINTERS;
    return !(*runtimes & RING_JAVA_LACKS_FRAME_POINTERS);
}

static bool shows_interpreted_functions(const char *options)
{
    return options && (text_contains(options, "--interpreted-frames-native-stack") ||
                       text_contains(options, "--interpreted_frames_native_stack"));
}

/* V8 starts its map before it runs anything. */
static void note_javascript(void)
{
    _Atomic uint32_t *runtimes = &process->ring.header->runtimes;
    if (*runtimes & RING_RUNS_JAVASCRIPT)
        return;
    bool shows_all =
        program_has_argument(shows_interpreted_functions) ||
        shows_interpreted_functions(environment_value(program_environment(), "NODE_OPTIONS"));
    *runtimes |= RING_RUNS_JAVASCRIPT | (perf_map_size() ? 0 : RING_JAVASCRIPT_LACKS_MAP) |
                 (shows_all ? 0 : RING_JAVASCRIPT_HIDES_INTERPRETED);
}

bool walker_host_keeps_frame_pointers(uintptr_t pc)
{
    const struct link_map *module = module_at((const char *)pc - 1);
    if (!module) {
        const struct link_map *java = jvm;
        return !java || jvm_keeps_frame_pointers(java);
    }
    if (module_defines(module, "_ZN2v87Isolate10GetCurrentEv")) {
        note_javascript();
        return true;
    }
    return is_go(module);
}

static bool read_code(uintptr_t address, uint8_t *code)
{
    readable_forget(address, RING_CODE_SAMPLE_SIZE);
    if (!is_readable(address, RING_CODE_SAMPLE_SIZE))
        return false;
    for (size_t i = 0; i < RING_CODE_SAMPLE_SIZE; i++)
        code[i] = ((const uint8_t *)address)[i];
    return true;
}

uint32_t generated_frame_id(uintptr_t address)
{
    /* A runtime may generate code without end, and native frames need room too. */
    ring_ref id =
        tables_have_spare_room()
            ? ring_table_add(&process->ring, sizeof(struct ring_generated_frame), RING_TABLE_UNIT)
            : 0;
    if (!id)
        return FRAME_UNKNOWN;
    struct ring_generated_frame *stored = ring_table_at(&process->ring, id);
    stored->frame = (struct ring_frame){.address = address, .kind = FRAME_GENERATED};
    stored->frame.checksum = ring_entry_checksum(&stored->frame, sizeof stored->frame);
    if (jvm) {
        stored->wall_ns = ring_clock_ns(CLOCK_REALTIME_COARSE);
        read_code(address, stored->code);
    } else if ((stored->map_size = perf_map_size())) {
        perf_map_follow(stored->map_size);
        stacks_are_mixed = true;
    }
    ring_table_push(&frames, id, &stored->next);
    return id;
}

void generated_code_save(void)
{
    if (!frames || !perf_map_size())
        return;
    for (ring_ref id = jvm ? frames : 0; id;) {
        struct ring_generated_frame *stored = ring_table_at(&process->ring, id);
        uint8_t code[RING_CODE_SAMPLE_SIZE];
        bool is_intact =
            read_code(stored->frame.address, code) && ring_code_is_same(stored->code, code);
        stored->fate = is_intact ? RING_CODE_INTACT : RING_CODE_REPLACED;
        id = stored->next;
    }
    perf_map_save();
}
