/** The selected range, and sums within it. A range is always made of whole slices, so its figures
 * are as exact as those of the whole run. */

import * as format from "page/format.js";
import { setState, state } from "page/state.js";

/** Where in a cell each pair of bytes and blocks starts. They are those of struct activity_cell. */
export const [ALLOCATED, ALIVE, CHANGE, SINCE_PEAK, CELL_SIZE] = [1, 3, 5, 7, 9];

/** @param {Snapshot} snapshot @returns {View} */
export function viewOf(snapshot) {
    const { slices } = snapshot;
    const [from, to] = [state.from, state.to].map((seconds) => Math.round(Number(seconds) * 1e9));
    let first = slices.findIndex((slice) => slice.end > from);
    let last = slices.findLastIndex((slice) => slice.start < to);
    const isOfThisRun = !state.run || state.run === snapshot.status.run;
    const selected = isOfThisRun && first >= 0 && first <= last;
    if (!selected) [first, last] = [0, slices.length - 1];
    const range = { first, last, start: slices[first]?.start ?? 0, end: slices[last]?.end ?? 0 };
    return { snapshot, range, selected };
}

/** @param {View} view @param {Slice} first @param {Slice} last */
export function selectSlices({ snapshot }, first, last, amends = false) {
    const [from, to] = [first.start, last.end].map((ns) => String(ns / 1e9));
    setState({ from, to, run: snapshot.status.run, zoom: "" }, { amends });
}

export const NO_RANGE = { from: "", to: "", run: "", zoom: "" };

export function clearRange() {
    setState(NO_RANGE);
}

/** Ties a range that was typed into the URL to the first run that it is shown for, and drops one
 * that belongs to another. @param {Snapshot} snapshot */
export function keepRangeToItsRun({ status, slices }) {
    if (!state.to || !slices.length) return;
    if (!state.run) setState({ run: status.run });
    else if (state.run !== status.run) setState(NO_RANGE, { amends: true });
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

/** What it held when the heap was at its highest in that slice.
 * @param {Entry} entry @param {number} slice @returns {Amount} */
export function heldAtPeak(entry, slice) {
    const atEnd = sumCells(entry, CHANGE, { first: 0, last: slice });
    const since = sumCells(entry, SINCE_PEAK, { first: slice, last: slice });
    return { bytes: atEnd.bytes - since.bytes, blocks: atEnd.blocks - since.blocks };
}

/** Whether sums of what was not freed take in processes that are gone, so that no heap ever held
 * them at once. @param {Status} status */
export const sumsEndedProcesses = ({ processes, left }) => processes > 1 && left.processes > 0;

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

/** @param {Metric} metric @param {Amount} amount */
export const weightOf = (metric, amount) => (metric.byBytes ? amount.bytes : amount.blocks);
