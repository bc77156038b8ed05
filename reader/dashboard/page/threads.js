/** A row for each thread: how much it allocated, its spans and collector phases, and its events. */

import { COLOURS, GREY } from "page/charts.js";
import {
    byId,
    element,
    faint,
    fill,
    hideTooltip,
    nothing,
    remark,
    showTooltip,
    swatch,
    table,
} from "page/dom.js";
import * as format from "page/format.js";
import { keptCalls } from "page/ledger.js";
import { metricNamed, timeText } from "page/selection.js";

const ROW_PX = 18;
const MOST_SPAN_ROWS = 6;
const LONGEST_LISTED = 8;
const MOST_DRAWN = 64;
const PAINT = {
    life: "rgba(150, 160, 180, 0.18)",
    allocations: COLOURS[0],
    span: "#7fd0b3",
    collector: "#f3b079",
    cut: GREY,
    mark: COLOURS[3],
    label: "#14202b",
};

/** @typedef {{start: number, end: number, row: number, height: number, colour: string,
 *             label?: string, lines: () => string[]}} Shape */

/** @param {View} view @param {{start: number, end: number}} stretch */
const overlaps = ({ range }, { start, end }) => end >= range.start && start <= range.end;

/** A row of the snapshot, with what it did in the range.
 * @typedef {ThreadRow & {index: number, blocks: number,
 *           activity: {slice: Slice, blocks: number}[]}} Thread */

/** @param {View} view @returns {Thread[]} */
function threadsIn(view) {
    const { snapshot, range } = view;
    const all = snapshot.threads.map((row, index) => {
        const activity = [];
        for (let i = 0; i < row.allocations.length; i += 2) {
            const [slice, blocks] = row.allocations.slice(i, i + 2);
            if (slice >= range.first && slice <= range.last)
                activity.push({ slice: snapshot.slices[slice], blocks });
        }
        const blocks = activity.reduce((sum, each) => sum + each.blocks, 0);
        const name = row.count > 1 ? format.counted(row.count, "other thread") : row.name;
        return { ...row, name, index, activity, blocks };
    });
    return all.filter((thread) => overlaps(view, thread));
}

/** Those with the longest spans, and then those that allocate most; in the order of their starts.
 * @param {Thread[]} threads @param {Span[]} longest */
function chooseDrawn(threads, longest) {
    const isListed = (/** @type {Thread} */ { index }) =>
        Number(longest.some((span) => span.row === index));
    return threads
        .toSorted((a, b) => isListed(b) - isListed(a) || b.blocks - a.blocks)
        .slice(0, MOST_DRAWN)
        .sort((a, b) => a.start - b.start || a.tid - b.tid);
}

/** @param {View} view */
const callsOf = (view) => keptCalls(view).caveat ?? metricNamed(view.snapshot, "allocations");

/** @param {Span} span */
const lengthText = (span) =>
    span.cut ? "of unknown length" : format.duration(span.end - span.start);

/** Later ones are drawn over earlier ones.
 * @param {View} view @param {Thread} thread @param {number} busiest @returns {Shape[]} */
function shapesOf(view, thread, busiest) {
    const { certainty } = callsOf(view);
    const at = (/** @type {number} */ ns) => `at ${timeText(view, ns)}`;
    const isOwn = (/** @type {Span | Mark} */ { row }) => row === thread.index;
    const top = { row: 0, height: 1 };
    const life = {
        ...top,
        start: thread.start,
        end: thread.end,
        colour: PAINT.life,
        lines: () => [thread.name],
    };
    const bars = thread.activity.map(({ slice: { start, end }, blocks }) => ({
        ...top,
        start,
        end,
        height: Math.max(blocks / busiest, 0.08),
        colour: PAINT.allocations,
        lines: () => [format.hedged(certainty, format.counted(blocks, "allocation")), at(end)],
    }));
    const spans = view.snapshot.spans.filter(isOwn).map((span) => ({
        ...span,
        row: 1 + Math.min(span.depth, MOST_SPAN_ROWS - 1),
        height: 1,
        colour: span.cut ? PAINT.cut : span.collector ? PAINT.collector : PAINT.span,
        label: span.name,
        lines: () => [span.name, `${lengthText(span)}, ${at(span.start)}`, `thread ${span.tid}`],
    }));
    const marks = view.snapshot.marks.filter(isOwn).map(({ kind, name, time }) => ({
        ...top,
        start: time,
        end: time,
        colour: PAINT.mark,
        lines: () => [name ?? kind.replace("_", " "), at(time)],
    }));
    return [life, ...bars, ...spans, ...marks].filter((shape) => overlaps(view, shape));
}

/** @param {SliceRange} range @param {Shape} shape @param {number} pixels */
function extentOf(range, shape, pixels) {
    const x = (/** @type {number} */ ns) =>
        ((ns - range.start) / (range.end - range.start)) * pixels;
    const left = Math.min(Math.max(x(shape.start), 0), pixels - 1.5);
    return { left, width: Math.max(Math.min(x(shape.end), pixels) - left, 1.5) };
}

/** @param {HTMLCanvasElement} canvas @param {SliceRange} range @param {Shape[]} shapes */
function paint(canvas, range, shapes) {
    const pixels = canvas.clientWidth;
    canvas.width = pixels * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "11px system-ui, sans-serif";
    for (const shape of shapes) {
        const { left, width } = extentOf(range, shape, pixels);
        const bottom = (shape.row + 1) * ROW_PX - 1;
        const gap = shape.row && width > 3 ? 1 : 0;
        context.fillStyle = shape.colour;
        context.fillRect(left, bottom, width - gap, -shape.height * (ROW_PX - 1));
        context.fillStyle = PAINT.label;
        if (shape.label && width > 20 && context.measureText(shape.label).width + 8 < width)
            context.fillText(shape.label, left + 4, bottom - 5);
    }
    canvas.onpointerleave = hideTooltip;
    canvas.onpointermove = (event) => {
        const under = shapes.findLast((shape) => {
            const { left, width } = extentOf(range, shape, pixels);
            const isInRow = Math.floor(event.offsetY / ROW_PX) === shape.row;
            return isInRow && event.offsetX >= left - 1 && event.offsetX <= left + width + 1;
        });
        if (under) showTooltip(event, ...under.lines());
        else hideTooltip();
    };
}

/** Of all threads, drawn or not. @param {View} view */
function longestSpans(view) {
    return view.snapshot.spans
        .filter((span) => !span.cut && overlaps(view, span))
        .sort((a, b) => b.end - b.start - (a.end - a.start))
        .slice(0, LONGEST_LISTED);
}

/** @param {View} view @param {Span[]} spans */
function spanTable(view, spans) {
    const rows = spans.map((span) => [
        span.name,
        span.thread ?? view.snapshot.threads[span.row].name,
        span.tid ? String(span.tid) : "-",
        timeText(view, span.start),
        lengthText(span),
    ]);
    if (!rows.length) return [];
    return [
        element("h2", {}, "Longest spans"),
        table(["Span", "Thread", "Thread id", "Start", "Length"], rows, [0, 1]),
    ];
}

/** @param {Snapshot["leftOut"]} leftOut */
function omissions({ spans, longestSpan, marks }) {
    const parts = [
        spans && `${format.counted(spans, "span")} of up to ${format.duration(longestSpan)}`,
        marks && format.counted(marks, "earlier event"),
    ].filter(Boolean);
    return parts.length > 0 && remark(`Left out of the whole run: ${parts.join("; ")}.`);
}

/** @param {View} view */
function axis({ range: { start, end } }) {
    const times = [0, 1, 2, 3, 4].map((quarter) => start + ((end - start) * quarter) / 4);
    const labels = times.map((ns) => faint(format.moment(ns, (end - start) / 40)));
    return element("div", { class: "axis" }, ...labels);
}

function key() {
    const entries = [
        [PAINT.allocations, "allocations"],
        [PAINT.span, "span"],
        [PAINT.collector, "collector"],
        [PAINT.cut, "span of unknown length"],
        [PAINT.mark, "event"],
    ];
    return element(
        "span",
        { class: "key faint" },
        ...entries.flatMap(([colour, text]) => [swatch(colour), text]),
    );
}

/** @param {View} view */
export function renderThreads(view) {
    const { snapshot, range } = view;
    const threads = threadsIn(view);
    if (!threads.length) return fill(byId("tab-threads"), nothing("No thread ran."));

    const longest = longestSpans(view);
    const drawn = chooseDrawn(threads, longest);
    const hidden = threads.filter((thread) => !drawn.includes(thread));
    const hiddenCount = hidden.reduce((sum, thread) => sum + thread.count, 0);
    const { certainty, note } = callsOf(view);
    const busiest = Math.max(1, ...drawn.flatMap(({ activity }) => activity.map((a) => a.blocks)));
    const drawings = drawn.map((thread) => {
        const shapes = shapesOf(view, thread, busiest);
        const rows = 1 + Math.max(0, ...shapes.map((shape) => shape.row));
        return {
            thread,
            shapes,
            canvas: element("canvas", { style: { height: `${rows * ROW_PX}px` } }),
        };
    });
    const cells = drawings.flatMap(({ thread, canvas }) => [
        element(
            "span",
            { class: "cut", title: thread.name },
            thread.name,
            thread.count === 1 && thread.tid > 0 && faint(` ${thread.tid}`),
        ),
        canvas,
        element("span", { class: "number" }, format.hedged(certainty, format.count(thread.blocks))),
    ]);
    const heading = [
        faint(),
        axis(view),
        element("span", { class: "number faint" }, "allocations"),
    ];
    fill(
        byId("tab-threads"),
        element("h2", {}, "Threads", key()),
        certainty !== "exact" && element("p", { class: "warning" }, note),
        element("div", { class: "threads" }, ...heading, ...cells),
        hiddenCount > 0 && remark(`Not drawn: ${format.counted(hiddenCount, "quieter thread")}.`),
        omissions(snapshot.leftOut),
        ...spanTable(view, longest),
    );
    for (const { canvas, shapes } of drawings) paint(canvas, range, shapes);
}
