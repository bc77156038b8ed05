/** The heap at each slice's peak, stacked by its largest sites; RSS; and the rate of calls. */

import { COLOURS, GREY, drawChart, plotBand } from "page/charts.js";
import { byId, element, faint, fill, swatch } from "page/dom.js";
import * as format from "page/format.js";
import { measureNamed } from "page/measures.js";
import { chosenMeasure } from "page/metrics.js";
import { attachRange } from "page/range.js";
import { CELL_SIZE, CHANGE, NO_RANGE, SINCE_PEAK, metricNamed, timeText } from "page/selection.js";
import { siteKey } from "page/sites.js";
import { setState } from "page/state.js";

const OTHERS = "rgba(150, 160, 180, 0.45)";

/** @typedef {{site: Entry, levels: number[], highest: number, colour: string}} Band */

/** A site keeps its colour for as long as it has a band. @type {Map<string, string>} */
let coloursBySite = new Map();

/** The bytes that it held at each slice's peak. @param {Entry} site @param {number} length */
function levelsOf({ cells }, length) {
    const levels = new Array(length).fill(0);
    for (let i = 0; i < cells.length; i += CELL_SIZE) levels[cells[i]] = cells[i + CHANGE];
    for (let slice = 1; slice < length; slice++) levels[slice] += levels[slice - 1];
    for (let i = 0; i < cells.length; i += CELL_SIZE) levels[cells[i]] -= cells[i + SINCE_PEAK];
    return levels;
}

/** @param {Snapshot} snapshot @param {Band[]} bands */
function giveColours(snapshot, bands) {
    const keys = bands.map((band) => siteKey(snapshot, band.site));
    coloursBySite = new Map([...coloursBySite].filter(([key]) => keys.includes(key)));
    const unused = COLOURS.filter((colour) => ![...coloursBySite.values()].includes(colour));
    keys.forEach((key, i) => {
        bands[i].colour = coloursBySite.get(key) ?? unused.shift() ?? GREY;
        coloursBySite.set(key, bands[i].colour);
    });
}

/** @param {Snapshot} snapshot @returns {Band[]} */
function largestSites(snapshot) {
    const bands = snapshot.sites
        .filter((site) => site.code !== format.THE_REST)
        .map((site) => {
            const levels = levelsOf(site, snapshot.slices.length);
            return { site, levels, highest: Math.max(...levels), colour: GREY };
        })
        .filter((band) => band.highest > 0)
        .sort((a, b) => b.highest - a.highest)
        .slice(0, COLOURS.length);
    giveColours(snapshot, bands);
    return bands;
}

/** Each slice's values are drawn at its end, and the first one's also at its start.
 * @param {Slice[]} slices @param {(slice: Slice, index: number) => (number | null)[]} values */
function rowsOf(slices, values) {
    const rows = slices.map((slice, index) => [slice.end, ...values(slice, index)]);
    return [[slices[0].start, ...values(slices[0], 0)], ...rows];
}

/** @param {Snapshot} snapshot @param {Band[]} bands @param {Metric} heap */
function drawHeap({ slices, status }, bands, heap) {
    const rows = rowsOf(slices, (slice, index) => {
        let sum = 0;
        const tops = bands.map((band) => (sum += band.levels[index])).reverse();
        return heap.certainty === "unknown" ? [0] : [slice.highest, ...tops];
    });
    const source = Boolean(status.ledger) && faint("\u00a0at the moments that the ledger knows");
    fill(byId("heap-title"), "Heap", caveat(heap), source);
    const colors = [OTHERS, ...bands.map((band) => band.colour).reverse()];
    const axes = { spell: format.bytes, times: false };
    drawChart(byId("heap-chart"), rows, axes, { colors, plotter: plotBand });
    byId("heap-chart").hidden = heap.certainty === "unknown";
}

/** @param {Metric} metric */
function caveat({ certainty }) {
    const words = { exact: "", estimated: "estimated", at_least: "at least", unknown: "unknown" };
    return element("span", { class: "warning" }, words[certainty] && ` (${words[certainty]})`);
}

/** @param {Snapshot} snapshot */
function drawRss({ slices }) {
    const measured = slices.some((slice) => slice.rss);
    fill(byId("rss-title"), "RSS", !measured && faint(" (the trace has no measurement)"));
    byId("rss-chart").hidden = !measured;
    const rows = rowsOf(slices, (slice) => [slice.rss || null]);
    const options = {
        colors: [COLOURS[4]],
        fillGraph: true,
        drawGapEdgePoints: true,
        pointSize: 2,
    };
    drawChart(byId("rss-chart"), rows, { spell: format.bytes, times: false }, options);
}

/** @param {Slice} slice @param {number} calls */
const perSecond = (slice, calls) => (calls * 1e9) / Math.max(slice.end - slice.start, 1);

/** A ledger dates calls only by the next moment that it knows, so each slice that has any is given
 * the mean since the one before. @param {Slice[]} slices */
function spreadCalls(slices) {
    const spread = [...slices];
    for (let first = 0, last = 0; last < slices.length; last++) {
        if (!slices[last].allocations && !slices[last].frees) continue;
        spread.fill({ ...slices[last], start: slices[first].start }, first, last + 1);
        first = last + 1;
    }
    return spread;
}

/** @param {Snapshot} snapshot */
const ratedSlices = ({ slices, status }) => (status.ledger ? spreadCalls(slices) : slices);

/** @param {Snapshot} snapshot @param {Metric} calls */
function drawRates(snapshot, calls) {
    const { slices } = snapshot;
    const rated = ratedSlices(snapshot);
    const [allocating, freeing] = [`${COLOURS[0]}99`, COLOURS[1]];
    fill(
        byId("rate-title"),
        "Calls per second",
        caveat(calls),
        faint(swatch(allocating), "allocations", swatch(freeing), "frees"),
    );
    // A slice that has only just begun would show a burst as a huge rate.
    const shortest = (slices[0].end - slices[0].start) / 2;
    const rows = rowsOf(slices, (slice, i) =>
        calls.certainty === "unknown" || slice.end - slice.start < shortest
            ? [null, null]
            : [perSecond(rated[i], rated[i].allocations), perSecond(rated[i], rated[i].frees)],
    );
    const axes = { spell: format.shortCount, times: true };
    return drawChart(byId("rate-chart"), rows, axes, {
        colors: [allocating, freeing],
        strokeWidth: 1,
        series: { s1: { plotter: plotBand } },
    });
}

/** Shows a band's site by a metric of the heap in which it has anything, leaving the range if it
 * has nothing there. @param {View} view @param {Entry} site */
function showSite(view, site) {
    const { snapshot } = view;
    const chosen = chosenMeasure(view).name;
    const names = [chosen === "leaks" ? chosen : "peak", "peak", "leaks", "bytes"];
    /** @param {View} within */
    const find = (within) =>
        names.find((name) => {
            const measure = measureNamed(within, name);
            return measure.certainty !== "unknown" && measure.of(site).blocks > 0;
        });
    const metric = find(view);
    const code = snapshot.codes[site.code];
    setState({
        ...(metric ? {} : NO_RANGE),
        tab: "sites",
        metric: metric ?? find({ ...view, selected: false }) ?? "bytes",
        zoom: "",
        search: code?.line ? format.place(code) : (code?.name ?? ""),
        open: siteKey(snapshot, site),
    });
}

/** @param {View} view @param {Band[]} bands @param {Metric} heap */
function renderLegend(view, bands, heap) {
    const { snapshot } = view;
    /** Only to tell two sites in one function apart. @param {Entry} site */
    const lineOf = (site) => {
        const code = snapshot.codes[site.code];
        const alike = bands.filter((band) => snapshot.codes[band.site.code]?.name === code?.name);
        return alike.length > 1 && Boolean(code?.line) && faint(`:${code.line}`);
    };
    const rows = bands.map(({ site, highest, colour }) => {
        const key = siteKey(snapshot, site);
        const name = format.functionName(snapshot, site.code);
        return element(
            "button",
            {
                "data-key": key,
                title: `${name}\n${format.place(snapshot.codes[site.code])}`,
                onclick: () => showSite(view, site),
            },
            swatch(colour),
            element(
                "span",
                { class: "cut code" },
                name.split("::").slice(-2).join("::"),
                lineOf(site),
            ),
            faint(format.hedged(heap.certainty, format.bytes(highest))),
        );
    });
    const key = (/** @type {string} */ colour, /** @type {string} */ text) =>
        element("div", { class: "key-row" }, swatch(colour), text);
    if (heap.certainty === "unknown") fill(byId("legend"), faint(heap.note ?? ""));
    else
        fill(
            byId("legend"),
            element("h2", {}, "Largest sites", faint("most in the chart")),
            ...rows,
            key(OTHERS, "all other sites"),
        );
}

/** @param {View} view @param {Band[]} bands @param {number} index */
function describeSlice(view, bands, index) {
    const { snapshot } = view;
    const slice = snapshot.slices[index];
    const rated = ratedSlices(snapshot)[index];
    /** @param {number} value */
    const size = (value) =>
        format.hedged(metricNamed(snapshot, "peak").certainty, format.bytes(value));
    /** @param {string} text */
    const rate = (text) => format.hedged(metricNamed(snapshot, "bytes").certainty, `${text}/s`);
    /** @param {string} value @param {(Node | string)[]} label */
    const row = (value, ...label) =>
        element("div", { class: "row" }, element("span", { class: "cut" }, ...label), value);
    return [
        element("strong", {}, timeText(view, slice.end)),
        row(size(slice.highest), "Heap at the slice's peak"),
        ...bands.map(({ site, levels, colour }) =>
            row(size(levels[index]), swatch(colour), format.functionName(snapshot, site.code)),
        ),
        row(size(slice.heap), "Heap at its end"),
        slice.rss > 0 && row(format.bytes(slice.rss), "RSS"),
        row(rate(format.shortCount(perSecond(rated, rated.allocations))), "Allocations"),
        row(rate(format.shortCount(perSecond(rated, rated.frees))), "Frees"),
        row(rate(format.bytes(perSecond(rated, rated.allocated))), "Allocated"),
    ];
}

/** @param {View} view */
export function renderTimeline(view) {
    const { snapshot } = view;
    byId("timeline").hidden = !snapshot.slices.length;
    if (!snapshot.slices.length) return;
    const heap = metricNamed(snapshot, "peak");
    const bands = heap.certainty === "unknown" ? [] : largestSites(snapshot);
    drawHeap(snapshot, bands, heap);
    drawRss(snapshot);
    const ruler = drawRates(snapshot, metricNamed(snapshot, "allocations"));
    renderLegend(view, bands, heap);
    attachRange(view, ruler, (index) => describeSlice(view, bands, index));
}
