/** Percentiles of allocator calls, spans and collector phases. */

import { byId, element, faint, fill, remark, table } from "page/dom.js";
import * as format from "page/format.js";

const PERCENTILES = ["50", "90", "99", "99.9"];

/** @param {number | null} ns */
const time = (ns) => (ns === null ? "-" : format.duration(ns));

/** @param {string} heading @param {[name: Node, times: Distribution][]} rows */
function percentiles(heading, rows) {
    return table(
        [heading, "Count", "Total", ...PERCENTILES.map((name) => `${name}%`), "Maximum"],
        rows.map(([name, times]) => [
            name,
            format.count(times.count),
            time(times.total_ns),
            ...PERCENTILES.map((percentile) => time(times.percentiles_ns[percentile])),
            time(times.max_ns),
        ]),
    );
}

/** @param {(Node | string | false)[]} text */
const code = (...text) => element("code", {}, ...text);

/** @param {Latency} latency */
function allocatorCalls({ calls, slowest }) {
    if (!calls.length)
        return [remark("They were not timed. Trace with --latency, or LIBTRACE_LATENCY=1.")];
    const rows = slowest.map((call) => [
        code(
            call.call,
            faint(...(call.stack ?? []).slice(0, 3).map((frame) => ` ← ${frame.function ?? "?"}`)),
        ),
        String(call.tid),
        call.size === null ? "-" : format.bytes(call.size),
        time(call.duration_ns),
    ]);
    return [
        percentiles(
            "Call",
            calls.map((call) => [code(call.call), call]),
        ),
        element("h2", {}, "Slowest calls"),
        table(["Call", "Thread", "Size", "Time"], rows),
    ];
}

/** @param {Latency} latency */
function spanTimes({ spans: own, collector }) {
    const spans = collector ? [{ ...collector.pauses, name: "(collector pauses)" }, ...own] : own;
    if (!spans.length)
        return remark(
            "There are none. A program marks spans with libtrace_begin() and libtrace_end().",
        );
    /** @param {number} cut */
    const note = (cut) => cut > 0 && faint(` and ${format.count(cut)} of unknown length`);
    return percentiles(
        "Span",
        spans.map((span) => [code(span.name, note(span.cut)), span]),
    );
}

/** @param {View} view */
export function renderLatency({ snapshot: { latency, status }, selected }) {
    fill(
        byId("tab-latency"),
        selected &&
            element("p", { class: "warning" }, "These are of the whole run, not of the range."),
        element("h2", {}, "Spans and collector phases"),
        spanTimes(latency),
        element("h2", {}, "Allocator calls"),
        ...allocatorCalls(latency),
        ...latency.notes.filter((note) => !status.notes.includes(note)).map((note) => remark(note)),
    );
}
