/** What each metric comes to, in the whole run or within the selected range. */

import * as format from "page/format.js";
import { keptCalls, ledgerCaveat } from "page/ledger.js";
import {
    ALIVE,
    ALLOCATED,
    CHANGE,
    heldAtPeak,
    metricNamed,
    slicesIn,
    sumCells,
    sumsEndedProcesses,
    timeText,
    total,
} from "page/selection.js";

const DATE_SIZE = 5;

/** @param {Entry} entry @param {number} metric @returns {Amount} */
function amountOf({ amounts }, metric) {
    for (let i = 0; i < amounts.length; i += 3)
        if (amounts[i] === metric) return { bytes: amounts[i + 1], blocks: amounts[i + 2] };
    return { bytes: 0, blocks: 0 };
}

/** @param {Entry} entry @param {number} metric @param {SliceRange} range @returns {Amount} */
function sumDates({ dates = [] }, metric, { first, last }) {
    const sum = { bytes: 0, blocks: 0 };
    for (let i = 0; i < dates.length; i += DATE_SIZE) {
        if (dates[i] !== metric || dates[i + 1] < first || dates[i + 1] + dates[i + 2] > last)
            continue;
        sum.bytes += dates[i + 3];
        sum.blocks += dates[i + 4];
    }
    return sum;
}

/** @param {View} view @param {Metric} metric @param {Measure["of"]} of
 * @param {(sum: string) => string} sentence @returns {Measure} */
function measureOf(view, metric, of, sentence) {
    const sum = format.total(total(view.snapshot.sites.map(of)), metric);
    return { ...metric, of, headline: metric.certainty === "unknown" ? "" : sentence(sum) };
}

/** Telling when a block came or went takes the whole history, as the peak does.
 * @param {View} view @param {Metric} metric @returns {Metric} */
function needingHistory(view, metric) {
    const { certainty, note, sampleInterval } = metricNamed(view.snapshot, "peak");
    return { ...metric, certainty, note, sampleInterval };
}

/** @param {View} view */
const lastMoment = (view) => (view.snapshot.status.phase === "finished" ? "at the end" : "now");

/** @typedef {(view: View, metric: Metric) => Measure} Narrowing */

/** @type {Narrowing} */
function survivors(view, metric) {
    const fate = sumsEndedProcesses(view.snapshot.status)
        ? "not freed, summed over the processes, ended ones too"
        : `still alive ${lastMoment(view)}`;
    const { range, caveat } = keptCalls(view);
    const judged = view.snapshot.status.ledger ? metric : needingHistory(view, metric);
    return measureOf(
        view,
        { ...judged, ...caveat },
        (entry) => sumCells(entry, ALIVE, range),
        (sum) => `Allocated in the range and ${fate}: ${sum}.`,
    );
}

/** @type {Narrowing} */
function fullestMoment(view, metric) {
    const fullest = slicesIn(view).reduce((a, b) => (b.highest > a.highest ? b : a));
    const index = view.snapshot.slices.indexOf(fullest);
    const when = timeText(view, fullest.highestAt);
    return measureOf(
        view,
        { ...metric, ...ledgerCaveat(view, metric) },
        (entry) => heldAtPeak(entry, index),
        (sum) => `Within the range, the heap peaked at ${sum}, ${when} after the start.`,
    );
}

/** @type {Narrowing} */
function calls(view, metric) {
    const { range, caveat } = keptCalls(view);
    const of = (/** @type {Entry} */ entry) => sumCells(entry, ALLOCATED, range);
    return measureOf(
        view,
        { ...metric, ...caveat },
        of,
        (sum) => `Allocated in the range: ${sum}.`,
    );
}

/** Whether a rise is steady can only be judged from the events, so this is the plain gain.
 * @type {Narrowing} */
function gains(view, metric) {
    const { slices, status } = view.snapshot;
    // After --from, the first slice also has what came before it.
    const first = Math.max(view.range.first, Number(status.startsLate));
    // In the last slice of a run that is over, all that was held goes.
    const last = Math.min(view.range.last, slices.length - (status.phase === "finished" ? 2 : 1));
    const [start, end] = [first - 1, last].map((slice) => slices[slice]?.end ?? slices[0].start);
    const range = { ...view.range, first, last };
    const index = view.snapshot.metrics.indexOf(metric);
    const of = (/** @type {Entry} */ entry) => {
        const mapped = sumDates(entry, index, range);
        const { bytes, blocks } = total([sumCells(entry, CHANGE, range), mapped]);
        return bytes > 0 ? { bytes, blocks: Math.max(blocks, 0) } : { bytes: 0, blocks: 0 };
    };
    const sentence = () =>
        `What each site, and in the graph each path of calls, held more at ${timeText(view, end)} ` +
        `than at ${timeText(view, start)}. Unlike report --by growth, this counts a single rise too.`;
    const judged = needingHistory(view, metric);
    return measureOf(view, { ...judged, ...ledgerCaveat(view, judged) }, of, sentence);
}

/** For a metric that dates its amounts.
 * @param {(sum: string, view: View) => string} sentence @returns {Narrowing} */
const dated = (sentence) => (view, metric) => {
    const index = view.snapshot.metrics.indexOf(metric);
    const of = (/** @type {Entry} */ entry) => sumDates(entry, index, view.range);
    return measureOf(view, metric, of, (sum) => sentence(sum, view));
};

/** @type {Record<string, Narrowing | undefined>} */
const NARROWINGS = {
    peak: fullestMoment,
    leaks: survivors,
    allocations: calls,
    bytes: calls,
    lifetime: calls,
    growth: gains,
    temporary: dated(
        (sum) => `Allocated and freed in the range, before their thread's next allocation: ${sum}.`,
    ),
    realloc: dated((sum) => `Moved by realloc in the range: ${sum}.`),
    "cross-thread": dated((sum) => `Freed in the range by another thread than their own: ${sum}.`),
    pinned: dated(
        (sum, view) => `Pinned ${lastMoment(view)} by blocks allocated in the range: ${sum}.`,
    ),
    mapped: dated((sum) => `Mapped in the range, apart from the allocator: ${sum}.`),
    span: dated((sum) => `Allocated within spans in the range: ${sum}.`),
};

/** @param {View} view @param {string} name @returns {Measure} */
export function measureNamed(view, name) {
    const metric = metricNamed(view.snapshot, name);
    const narrow = NARROWINGS[metric.name];
    if (view.selected && narrow) return narrow(view, metric);
    const index = view.snapshot.metrics.indexOf(metric);
    const headline = (view.selected ? "In the whole run: " : "") + (metric.headline ?? "");
    return { ...metric, headline, of: (entry) => amountOf(entry, index) };
}
