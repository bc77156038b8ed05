/** Selects a range on the timeline, by dragging or by keys, and sums it up. */

import { byId, element, faint, fill, hideTooltip, showTooltip } from "page/dom.js";
import * as format from "page/format.js";
import { measureNamed } from "page/measures.js";
import {
    clearRange,
    selectSlices,
    slicesIn,
    sumsEndedProcesses,
    timeText,
    total,
} from "page/selection.js";

const SHORTEST_DRAG_PX = 4;
const KEY_STEPS = 32;

/** @param {Chart} ruler @param {number} start @param {number} end */
function showSelection(ruler, start, end) {
    const [left, right] = [start, end].map((ns) => ruler.toDomXCoord(ns) ?? 0);
    const box = byId("selection");
    box.hidden = false;
    box.style.left = `${left}px`;
    box.style.width = `${right - left}px`;
}

/** @param {Slice[]} slices @param {Chart} ruler @param {PointerEvent} event */
function sliceUnder(slices, ruler, event) {
    const time =
        ruler.toDataXCoord(event.clientX - byId("plots").getBoundingClientRect().left) ?? 0;
    const index = slices.findIndex((slice) => slice.end >= time);
    return index < 0 ? slices.length - 1 : index;
}

/** @param {View} view @param {Chart} ruler
 * @param {(slice: number) => import("page/dom.js").Child[]} describe */
function followPointer(view, ruler, describe) {
    const { slices } = view.snapshot;
    const plots = byId("plots");
    const crosshair = byId("crosshair");
    /** @type {PointerEvent | undefined} */
    let press;
    /** @param {PointerEvent[]} events */
    const between = (...events) =>
        events
            .map((event) => sliceUnder(slices, ruler, event))
            .sort((a, b) => a - b)
            .map((i) => slices[i]);

    plots.onpointerdown = (event) => {
        if (event.button) return;
        press = event;
        plots.setPointerCapture(event.pointerId);
    };
    plots.onpointermove = (event) => {
        const index = sliceUnder(slices, ruler, event);
        crosshair.hidden = false;
        crosshair.style.left = `${ruler.toDomXCoord(slices[index].end)}px`;
        showTooltip(event, ...describe(index));
        if (!press) return;
        const [first, last] = between(press, event);
        showSelection(ruler, first.start, last.end);
    };
    plots.onpointerup = (event) => {
        if (!press) return;
        const [first, last] = between(press, event);
        if (Math.abs(event.clientX - press.clientX) >= SHORTEST_DRAG_PX)
            selectSlices(view, first, last);
        else if (view.selected) clearRange();
        press = undefined;
    };
    plots.onpointerleave = () => {
        crosshair.hidden = true;
        hideTooltip();
    };
}

/** @param {View} view @param {KeyboardEvent} event */
function moveByKey(view, event) {
    const { slices } = view.snapshot;
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey) return;
    event.preventDefault();
    const end = slices.length - 1;
    const step = Math.ceil(slices.length / KEY_STEPS);
    let { first, last } = view.range;
    if (!view.selected) {
        first = direction > 0 ? 0 : slices.length - step;
        last = first + step - 1;
    } else if (event.shiftKey) {
        last = Math.min(Math.max(last + direction * step, first), end);
    } else {
        const shift = Math.min(Math.max(direction * step, -first), end - last);
        [first, last] = [first + shift, last + shift];
    }
    selectSlices(view, slices[first], slices[last], view.selected);
}

/** @param {View} view */
function summary(view) {
    const { snapshot, range } = view;
    /** @param {string} name */
    const sum = (name) => {
        const measure = measureNamed(view, name);
        return format.total(total(snapshot.sites.map(measure.of)), measure);
    };
    const highest = format.bytes(Math.max(...slicesIn(view).map((slice) => slice.highest)));
    const width = format.duration(snapshot.slices[0].end - snapshot.slices[0].start);
    /** @param {string} label @param {string} value */
    const figure = (label, value) => element("span", {}, faint(`${label} `), value);
    return [
        element("strong", {}, `${timeText(view, range.start)} to ${timeText(view, range.end)}`),
        figure("allocated", sum("bytes")),
        figure(sumsEndedProcesses(snapshot.status) ? "not freed" : "still alive", sum("leaks")),
        figure("highest heap", format.hedged(measureNamed(view, "peak").certainty, highest)),
        faint(`in whole slices of ${width}`),
        element("button", { "data-key": "clear", onclick: clearRange }, "Clear"),
    ];
}

/** `ruler` is any chart of the timeline, and `describe` gives the tooltip of a slice.
 * @param {View} view @param {Chart} ruler
 * @param {(slice: number) => import("page/dom.js").Child[]} describe */
export function attachRange(view, ruler, describe) {
    followPointer(view, ruler, describe);
    byId("plots").onkeydown = (event) => moveByKey(view, event);
    byId("selection").hidden = true;
    if (view.selected) showSelection(ruler, view.range.start, view.range.end);
    const hint = faint("Drag over a range to see what was allocated then and is still alive.");
    fill(byId("range"), ...(view.selected ? summary(view) : [hint]));
}
