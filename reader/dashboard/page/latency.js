/** Percentiles of allocator calls, spans and collector phases. */

import { byId, element, faint, fill, remark, table } from "page/dom.js";
import { PERCENTILES, roundingOf, timesWithin } from "page/durations.js";
import * as format from "page/format.js";
import { timeText } from "page/selection.js";

const SLOWEST_LISTED = 10; // as many as each slice keeps
const NEGLIGIBLE_ROUNDING = 0.0005; // that of the whole run's percentiles

/** @param {number | null} ns */
const time = (ns) => (ns === null ? "-" : format.duration(ns));

/** @param {(Node | string | false)[]} text */
const code = (...text) => element("code", {}, ...text);

/** @param {Times} times */
const rowOf = (times) => [
    code(times.name, times.cut > 0 && faint(` and ${format.count(times.cut)} of unknown length`)),
    format.count(times.count),
    time(times.total_ns),
    ...PERCENTILES.map((percentile) => time(times.percentiles_ns[percentile])),
    time(times.max_ns),
];

/** @param {Times[]} shown @param {Times[]} all */
function limitsOfRange(shown, all) {
    const rounding = Math.max(0, ...shown.map(roundingOf));
    const undated = all.filter((times) => !times.slices).length;
    return [
        rounding > NEGLIGIBLE_ROUNDING &&
            remark(
                `Within a range, these percentiles are to ±${Math.ceil(rounding * 1000) / 10}%. ` +
                    "The other figures are exact.",
            ),
        undated > 0 &&
            remark(`Left out: ${format.counted(undated, "name")} kept only for the whole run.`),
    ];
}

/** The time up to which the range lacks events, if it does. @param {View} view */
function lostUntil({ snapshot, range }) {
    const time = snapshot.status.lostUntil;
    return time !== undefined && time > snapshot.slices[range.first]?.start ? time : undefined;
}

/** @param {View} view @param {string} heading @param {Times[]} all */
function percentiles(view, heading, all) {
    const { range, selected } = view;
    const none = lostUntil(view) === undefined ? "None ended in the range." : "Unknown.";
    const shown = selected
        ? all.map((times) => timesWithin(times, range)).filter(({ count, cut }) => count || cut)
        : all;
    const headings = [heading, "Count", "Total", ...PERCENTILES.map((p) => `${p}%`), "Maximum"];
    return [
        shown.length ? table(headings, shown.map(rowOf)) : remark(none),
        ...(selected ? limitsOfRange(shown, all) : []),
    ];
}

/** @param {View} view */
function slowestCalls(view) {
    const { snapshot, range } = view;
    const rows = snapshot.latency.slowest
        .filter(({ slice }) => slice >= range.first && slice <= range.last)
        .sort((a, b) => b.duration - a.duration)
        .slice(0, SLOWEST_LISTED)
        .map((call) => [
            code(call.call, faint(...call.frames.map((at) => ` ← ${snapshot.codes[at].name}`))),
            call.tid ? String(call.tid) : "-",
            timeText(view, call.time),
            call.size === null ? "-" : format.bytes(call.size),
            time(call.duration),
        ]);
    if (!rows.length) return [];
    return [
        element("h2", {}, "Slowest calls"),
        table(["Call", "Thread", "At", "Size", "Time"], rows),
    ];
}

/** @param {View} view */
export function renderLatency(view) {
    const { calls, spans: own, pauses, notes } = view.snapshot.latency;
    const spans = pauses ? [pauses, ...own] : own;
    const title = (/** @type {string} */ text) =>
        element("h2", {}, text, view.selected && faint(" that ended in the range"));
    const lost = lostUntil(view);
    const noSpans =
        lost === undefined
            ? "There are none. A program marks spans with libtrace_begin() and libtrace_end()."
            : "There are none among the events that were kept.";
    fill(
        byId("tab-latency"),
        lost !== undefined &&
            element(
                "p",
                { class: "warning" },
                `Events were lost up to ${timeText(view, lost)}. These figures are of those ` +
                    "that were kept, so counts, totals and maxima are lower bounds.",
            ),
        Boolean(view.snapshot.status.process) &&
            element(
                "p",
                { class: "warning" },
                "This tab is of all processes. For one, use --process.",
            ),
        title(pauses ? "Spans and collector phases" : "Spans"),
        ...(spans.length ? percentiles(view, "Span", spans) : [remark(noSpans)]),
        title("Allocator calls"),
        ...(calls.length ? percentiles(view, "Call", calls) : []),
        ...slowestCalls(view),
        ...notes.map((note) => remark(note)),
    );
}
