/** A lane for each thread: how much it allocated, its spans and collector phases, and its events. */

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
import { ALLOCATED, CELL_SIZE, metricNamed, sumCells, timeText } from "page/selection.js";

const ROW_PX = 18;
const MOST_SPAN_ROWS = 6;
const LONGEST_LISTED = 8;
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

/** @param {View} view @param {Lane} lane @returns {{slice: Slice, blocks: number}[]} */
function activityOf({ snapshot, range }, { cells }) {
    const activity = [];
    for (let i = 0; i < cells.length; i += CELL_SIZE)
        if (cells[i] >= range.first && cells[i] <= range.last)
            activity.push({ slice: snapshot.slices[cells[i]], blocks: cells[i + ALLOCATED + 1] });
    return activity;
}

/** @param {Span} span */
const lengthText = (span) =>
    span.cut ? "of unknown length" : format.duration(span.end - span.start);

/** Later ones are drawn over earlier ones.
 * @param {View} view @param {Lane} lane @param {number} busiest @returns {Shape[]} */
function shapesOf(view, lane, busiest) {
    const { certainty } = metricNamed(view.snapshot, "allocations");
    const at = (/** @type {number} */ ns) => `at ${timeText(view, ns)}`;
    const top = { row: 0, height: 1 };
    const life = {
        ...top,
        start: lane.start,
        end: lane.end,
        colour: PAINT.life,
        lines: () => [lane.name],
    };
    const bars = activityOf(view, lane).map(({ slice: { start, end }, blocks }) => ({
        ...top,
        start,
        end,
        height: Math.max(blocks / busiest, 0.08),
        colour: PAINT.allocations,
        lines: () => [format.hedged(certainty, format.counted(blocks, "allocation")), at(end)],
    }));
    const spans = lane.spans.map((span) => ({
        ...span,
        row: 1 + Math.min(span.depth, MOST_SPAN_ROWS - 1),
        height: 1,
        colour: span.cut ? PAINT.cut : span.collector ? PAINT.collector : PAINT.span,
        label: span.name,
        lines: () => [span.name, `${lengthText(span)}, ${at(span.start)}`],
    }));
    const marks = lane.marks.map(({ kind, name, time }) => ({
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

/** @param {View} view @param {Lane[]} lanes */
function longestSpans(view, lanes) {
    const rows = lanes
        .flatMap((lane) =>
            lane.spans.map((span) => ({ lane, span, length: span.end - span.start })),
        )
        .filter(({ span }) => !span.cut && overlaps(view, span))
        .sort((a, b) => b.length - a.length)
        .slice(0, LONGEST_LISTED)
        .map(({ lane, span }) => [
            span.name,
            lane.name,
            timeText(view, span.start),
            lengthText(span),
        ]);
    if (!rows.length) return [];
    return [
        element("h2", {}, "Longest spans"),
        table(["Span", "Thread", "Start", "Length"], rows, 2),
    ];
}

/** @param {Snapshot["leftOut"]} leftOut */
function omissions({ threads, spans, longestSpan, marks }) {
    const parts = [
        threads && format.counted(threads, "quieter thread"),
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
export function renderLanes(view) {
    const { snapshot, range } = view;
    const lanes = snapshot.lanes
        .filter((lane) => overlaps(view, lane))
        .sort((a, b) => a.start - b.start || a.tid - b.tid);
    if (!lanes.length) return fill(byId("tab-threads"), nothing("No thread ran."));

    const { certainty } = metricNamed(snapshot, "allocations");
    const busiest = Math.max(
        1,
        ...lanes.flatMap((lane) => activityOf(view, lane).map((a) => a.blocks)),
    );
    const drawings = lanes.map((lane) => {
        const shapes = shapesOf(view, lane, busiest);
        const rows = 1 + Math.max(0, ...shapes.map((shape) => shape.row));
        return {
            lane,
            shapes,
            canvas: element("canvas", { style: { height: `${rows * ROW_PX}px` } }),
        };
    });
    const cells = drawings.flatMap(({ lane, canvas }) => [
        element("span", { class: "cut", title: lane.name }, lane.name, faint(` ${lane.tid}`)),
        canvas,
        element(
            "span",
            { class: "number" },
            format.hedged(certainty, format.count(sumCells(lane, ALLOCATED, range).blocks)),
        ),
    ]);
    const heading = [
        faint(),
        axis(view),
        element("span", { class: "number faint" }, "allocations"),
    ];
    fill(
        byId("tab-threads"),
        element("h2", {}, "Threads", key()),
        element("div", { class: "lanes" }, ...heading, ...cells),
        omissions(snapshot.leftOut),
        ...longestSpans(view, lanes),
    );
    for (const { canvas, shapes } of drawings) paint(canvas, range, shapes);
}
