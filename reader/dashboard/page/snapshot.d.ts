// What reader/dashboard/snapshot*.c writes. Times are nanoseconds since the trace's start. Only this page
// reads it, so it may change with any version.

interface Figure {
    value: number | null;
    estimated: boolean;
    error: number; // of an estimate
}

interface Holding {
    processes: number;
    bytes: Figure;
    blocks: Figure;
}

interface Status {
    run: string; // differs between runs, whose times have nothing to do with each other
    phase: "reading" | "live" | "finished";
    now: number;
    process: string | null; // the key of the one that the snapshot is narrowed to
    filters: string[];
    startsLate: boolean;
    complete: boolean;
    sampled: boolean;
    processes: number;
    threads: number;
    leader: { title: string; pid: number } | null;
    end?: string; // with a leader: how the run ended
    heap: Figure;
    peak: Figure;
    rss: Figure;
    peakRss: Figure;
    peakMapped: Figure;
    mostlyMapped: boolean;
    ledger?: { callsFrom?: number; onlyLostCalls: boolean }; // if it stands in for single calls
    lostUntil?: number; // the last loss of events
    sizes?: number[]; // as in a slice, if the processes have counted them all
    held: Holding; // by the processes that run
    left: Holding; // by the others, each at its end
    allocations: Figure;
    frees: Figure;
    allocated: Figure;
    notes: string[];
}

interface ProcessRow {
    key: string;
    hasPage: boolean;
    title: string;
    summed: number; // how many it is the sum of; 0 for a single process
    pid: number;
    ppid: number;
    start: number;
    end: number;
    running: boolean;
    failed: boolean;
    killed: number; // or ended abruptly
    fate: string;
    peak: Figure;
    live: Figure;
    peakRss: Figure;
    allocations: Figure;
}

interface Slice {
    start: number;
    end: number;
    heap: number; // at its end
    highest: number;
    highestAt: number;
    rss: number; // 0 until measured
    allocations: number;
    frees: number;
    allocated: number;
    sizes: number[]; // blocks allocated, by powers of two
    lifetimes: number[]; // those of them that have been freed, by powers of ten from 1 us
}

type Certainty = "exact" | "estimated" | "at_least" | "unknown";

type Unit = "count" | "bytes" | "ns" | "id" | "text";

interface Quantity {
    key: string;
    heading: string;
    unit: Unit;
}

interface Metric {
    name: string;
    title: string;
    noun: string;
    byBytes: boolean;
    certainty: Certainty;
    note: string | null;
    headline: string | null;
    runtime: Amount; // these two are set apart, and are in no entry
    suppressed: Amount;
    sampleInterval: number; // 0 unless it is an estimate
    details: Quantity[];
    tables: { title: string; columns: Quantity[]; rows: (number | string)[][]; more: number }[];
}

interface Code {
    name: string;
    fullName?: string;
    module: string;
    file?: string;
    line?: number; // a function has only a file
}

interface Entry {
    parent: number;
    code: number; // an index into `codes`; -1 for none; -2 for the sum of what is too small
    site?: number; // makes a branch no frame, but what its parent allocates at that site
    details?: Record<string, number[]>; // of a site, by a metric's name
    ranks?: Record<string, number>; // likewise: what orders sites before their amounts do
    leastSize?: number; // of its samples
    amounts: number[]; // in threes: a metric's index, bytes, blocks
    cells: number[]; // in nines: a slice, then four pairs of bytes and blocks; see selection.js
    dates?: number[]; // in fives: a metric's index, a first slice, how many more, bytes, blocks
}

interface Stack extends Entry {
    frames: number[];
    depth: number | null; // null for a sum of small stacks, of which only these frames were kept
}

interface Span {
    row: number; // an index into `threads`
    tid: number;
    thread?: string; // its name, if the row is of several
    name: string;
    start: number;
    end: number;
    depth: number;
    collector: boolean;
    cut: boolean;
}

interface Mark {
    row: number;
    kind: string;
    name?: string;
    time: number;
}

interface ThreadRow {
    count: number; // above 1 for the sum of those that had no room; `name` and `tid` are the first's
    name: string;
    tid: number;
    start: number;
    end: number;
    allocations: number[]; // in twos: a slice, blocks
}

interface Counter {
    name: string;
    pid: number;
    updates: [slice: number, minimum: number, last: number, maximum: number][];
}

// Of one kind of call or span. The figures are as in `tracereader latency --json`.
interface Times {
    name: string;
    count: number;
    cut: number;
    total_ns: number;
    max_ns: number | null;
    percentiles_ns: Record<string, number | null>;
    // Both are missing if there was no room. Each pair is a rounded duration, less the one before,
    // and a count.
    slices?: [slice: number, cut: number, total: number, min: number, max: number, ...number[]][];
    bits?: number; // how many of a duration's were kept after its first
}

interface SlowCall {
    slice: number;
    time: number;
    duration: number;
    call: string;
    size: number | null;
    tid: number;
    frames: number[];
}

interface Latency {
    notes: string[];
    calls: Times[];
    spans: Times[];
    pauses?: Times;
    slowest: SlowCall[]; // of each slice
}

interface Snapshot {
    status: Status;
    processes: ProcessRow[];
    unlistedProcesses: number;
    slices: Slice[];
    metrics: Metric[];
    codes: Code[];
    branches: Entry[];
    sites: Entry[];
    stacks: Stack[];
    threads: ThreadRow[];
    spans: Span[];
    marks: Mark[];
    leftOut: { marks: number; spans: number; longestSpan: number };
    counters: Counter[];
    hasMoreCounters: boolean;
    latency: Latency;
}

// The page's own.

interface Amount {
    bytes: number;
    blocks: number;
}

// A run of whole slices, both ends included.
interface SliceRange {
    first: number;
    last: number;
    start: number;
    end: number;
}

// A metric as it applies to the selected range.
interface Measure extends Metric {
    headline: string;
    of(entry: Entry): Amount;
}

interface View {
    snapshot: Snapshot;
    range: SliceRange; // everything, if nothing is selected
    selected: boolean;
}

declare const Dygraph: typeof import("dygraphs").default & {
    PLUGINS: unknown[];
    Plugins: { Legend: unknown };
};
type Chart = import("dygraphs").default;
type ChartOptions = import("dygraphs").dygraphs.Options;
