/** The selected range, and what the metrics come to within it. A range is always made of whole
 * slices, so its figures are as exact as those of the whole run. */

import * as format from "page/format.js";
import { setState, state } from "page/state.js";

/** Where in a cell each pair of bytes and blocks starts. */
export const [ALLOCATED, ALIVE, CHANGE, CELL_SIZE] = [1, 3, 5, 7];

/** @param {Snapshot} snapshot @returns {View} */
export function viewOf(snapshot) {
    const { slices } = snapshot;
    const [from, to] = [state.from, state.to].map((seconds) => Math.round(Number(seconds) * 1e9));
    let first = slices.findIndex((slice) => slice.end > from);
    let last = slices.findLastIndex((slice) => slice.start < to);
    const selected = first >= 0 && first <= last;
    if (!selected) [first, last] = [0, slices.length - 1];
    const range = { first, last, start: slices[first]?.start ?? 0, end: slices[last]?.end ?? 0 };
    return { snapshot, range, selected };
}

/** @param {Slice} first @param {Slice} last */
export function selectSlices(first, last) {
    setState({ from: String(first.start / 1e9), to: String(last.end / 1e9), zoom: "" });
}

export function clearRange() {
    setState({ from: "", to: "", zoom: "" });
}

/** @param {View} view */
export const slicesIn = ({ snapshot, range }) => snapshot.slices.slice(range.first, range.last + 1);

/** @param {View} view @param {number} ns */
export function timeText({ snapshot }, ns) {
    return format.moment(ns, snapshot.slices[0].end - snapshot.slices[0].start);
}

/** @param {{cells: number[]}} entry @param {number} field
 * @param {{first: number, last: number}} range @returns {Amount} */
export function sumCells({ cells }, field, { first, last }) {
    const sum = { bytes: 0, blocks: 0 };
    for (let i = 0; i < cells.length && cells[i] <= last; i += CELL_SIZE) {
        if (cells[i] < first) continue;
        sum.bytes += cells[i + field];
        sum.blocks += cells[i + field + 1];
    }
    return sum;
}

/** @param {Amount[]} amounts @returns {Amount} */
export function total(amounts) {
    const sum = { bytes: 0, blocks: 0 };
    for (const amount of amounts) {
        sum.bytes += amount.bytes;
        sum.blocks += amount.blocks;
    }
    return sum;
}

/** @param {Snapshot} snapshot @param {string} name */
export function metricNamed({ metrics }, name) {
    return metrics.find((metric) => metric.name === name) ?? metrics[0];
}

/** @param {Entry} entry @param {number} metric @returns {Amount} */
function amountOf({ amounts }, metric) {
    for (let i = 0; i < amounts.length; i += 3)
        if (amounts[i] === metric) return { bytes: amounts[i + 1], blocks: amounts[i + 2] };
    return { bytes: 0, blocks: 0 };
}

/** @param {View} view @param {Metric} metric @param {Measure["of"]} of
 * @param {(sum: string) => string} sentence @returns {Measure} */
function measureOf(view, metric, of, sentence) {
    const sum = format.amount(total(view.snapshot.sites.map(of)), metric);
    return { ...metric, of, headline: metric.certainty === "unknown" ? "" : sentence(sum) };
}

/** @typedef {(view: View, metric: Metric) => Measure} Narrowing */

/** @type {Narrowing} */
function survivors(view, metric) {
    // Telling when a block was allocated takes the whole history, as the peak does.
    const { certainty, note } = metricNamed(view.snapshot, "peak");
    const when = view.snapshot.status.phase === "finished" ? "at the end" : "now";
    return measureOf(
        view,
        { ...metric, certainty, note },
        (entry) => sumCells(entry, ALIVE, view.range),
        (sum) =>
            `Allocated in the range and still alive ${when}: ${sum}, with any of the runtimes' own.`,
    );
}

/** @type {Narrowing} */
function fullestMoment(view, metric) {
    const fullest = slicesIn(view).reduce((best, slice) => (slice.heap > best.heap ? slice : best));
    const upToThen = { first: 0, last: view.snapshot.slices.indexOf(fullest) };
    const when = timeText(view, fullest.end);
    return measureOf(
        view,
        metric,
        (entry) => sumCells(entry, CHANGE, upToThen),
        (sum) => `At ${when}, the fullest end of a slice in the range, the heap held ${sum}.`,
    );
}

/** @type {Narrowing} */
function calls(view, metric) {
    const of = (/** @type {Entry} */ entry) => sumCells(entry, ALLOCATED, view.range);
    return measureOf(view, metric, of, (sum) => `Allocated in the range: ${sum}.`);
}

/** @type {Map<string, Narrowing>} */
export const narrowings = new Map([
    ["leaks", survivors],
    ["peak", fullestMoment],
    ["allocations", calls],
    ["bytes", calls],
]);

/** @param {View} view @param {string} name @returns {Measure} */
export function measureNamed(view, name) {
    const metric = metricNamed(view.snapshot, name);
    const narrow = view.selected && narrowings.get(metric.name);
    if (narrow) return narrow(view, metric);
    const index = view.snapshot.metrics.indexOf(metric);
    return { ...metric, headline: metric.headline ?? "", of: (entry) => amountOf(entry, index) };
}

/** @param {Metric} metric @param {Amount} amount */
export const weightOf = (metric, amount) => (metric.byBytes ? amount.bytes : amount.blocks);
