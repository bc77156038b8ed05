/** What all charts over time share. dygraphs writes labels as HTML, so it is never given a name. */

import * as format from "page/format.js";

/** These read well on both backgrounds. */
export const COLOURS = [
    "#4f7fe0",
    "#e8863a",
    "#35ab86",
    "#d65c7c",
    "#9271d6",
    "#d4b035",
    "#45aecf",
];
export const GREY = "#9aa3b3";
const GRID = "rgba(140, 150, 170, 0.22)";

// Its legend sets style attributes, which the page's policy forbids.
Dygraph.PLUGINS = Dygraph.PLUGINS.filter((plugin) => plugin !== Dygraph.Plugins.Legend);

/** @typedef {(number | null | number[])[]} Row */

/** @type {WeakMap<HTMLElement, Chart>} */
const charts = new WeakMap();

/** Round values, of which even the lowest chart has one beside zero. dygraphs would give it none.
 * @param {number} least @param {number} most @param {number} pixels
 * @param {(value: number) => string} spell */
function ticks(least, most, pixels, spell) {
    const widest = Math.max((most - least) / Math.max(Math.floor(pixels / 50), 1), 1);
    const [base, factors] = spell === format.bytes ? [2, [1]] : [10, [5, 2, 1]];
    const power = base ** Math.floor(Math.log(widest) / Math.log(base) + 1e-9);
    const step = power * (factors.find((factor) => factor * power <= widest) ?? 1);
    const values = [];
    for (let v = Math.ceil(least / step) * step; v <= most; v += step)
        values.push({ v, label: v ? format.trimmed(spell(v)) : "0" });
    return values;
}

/** @param {{spell: (value: number) => string, times: boolean}} axes @returns {ChartOptions} */
function commonOptions({ spell, times }) {
    const axis = { axisLineColor: GRID, gridLineColor: GRID, gridLineWidth: 1 };
    return {
        interactionModel: {},
        highlightCircleSize: 0,
        includeZero: true,
        strokeWidth: 1.5,
        rightGap: 0,
        axes: {
            x: {
                ...axis,
                drawAxis: times,
                drawGrid: false,
                pixelsPerLabel: 90,
                axisLabelWidth: 80,
                axisLabelFormatter: (ns) =>
                    ns ? format.trimmed(format.duration(Number(ns))) : "0",
            },
            y: {
                ...axis,
                axisLabelWidth: 54,
                ticker: (least, most, pixels) => ticks(least, most, pixels, spell),
            },
        },
    };
}

/** Draws a chart, or redraws the one that `holder` has. Each row starts with its time.
 * @param {HTMLElement} holder @param {Row[]} rows
 * @param {{spell: (value: number) => string, times: boolean}} axes @param {ChartOptions} options */
export function drawChart(holder, rows, axes, options) {
    const file = /** @type {number[][]} */ (rows);
    const all = { ...commonOptions(axes), labels: rows[0].map((_, i) => `s${i}`), ...options };
    const chart = charts.get(holder) ?? new Dygraph(holder, file, all);
    if (charts.has(holder)) {
        chart.resize();
        chart.updateOptions({ ...all, file });
    }
    charts.set(holder, chart);
    return chart;
}

/** @param {HTMLElement} holder */
export function destroyChart(holder) {
    charts.get(holder)?.destroy();
}

/** Fills everything below a series, so that a lower one that follows leaves a band of it.
 * @param {{drawingContext: CanvasRenderingContext2D, color: string, dygraph: Chart,
 *          points: {canvasx: number, canvasy: number}[]}} plot */
export function plotBand({ drawingContext: context, color, dygraph, points: all }) {
    const floor = dygraph.toDomYCoord(0) ?? 0;
    const points = all.filter((point) => Number.isFinite(point.canvasy));
    if (!points.length) return;
    context.beginPath();
    context.moveTo(points[0].canvasx, floor);
    for (const point of points) context.lineTo(point.canvasx, point.canvasy);
    context.lineTo(points[points.length - 1].canvasx, floor);
    context.fillStyle = color;
    context.fill();
}
