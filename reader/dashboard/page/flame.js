/** The flame graph, with the outermost function on top. */

import { byId, byKey, element, faint, fill, hideTooltip, showTooltip } from "page/dom.js";
import * as format from "page/format.js";
import { functionMatcher } from "page/search.js";
import { weightOf } from "page/selection.js";
import { keyOf, setState, state } from "page/state.js";

const ROW_PX = 19;
const NARROWEST_PX = 2;
const NARROWEST_LABEL_PX = 28;
const CHARACTER_PX = 6.5;
const DRAWN_ROWS = 32;
const LONGEST_TRUNK = 4;
const HUES = [55, 250, 160, 310, 95, 205, 15];

/** @typedef {{key: string, code: number, depth: number, amount: Amount, weight: number,
 *             matches: boolean, parent?: Frame, children: Frame[]}} Frame */

/** The frames that have anything, parents first. @param {Snapshot} snapshot @param {Measure} measure */
function framesOf(snapshot, measure) {
    const { branches, codes } = snapshot;
    const matcher = functionMatcher(snapshot);
    /** @type {Frame[]} */
    const frames = branches.map((branch) => {
        const amount = measure.of(branch);
        const { code } = branch;
        const matches = matcher(codes[code]);
        return { key: "all", code, depth: 0, amount, weight: 0, matches, children: [] };
    });
    for (let i = frames.length - 1; i >= 0; i--) {
        const [frame, parent] = [frames[i], frames[branches[i].parent]];
        frame.weight = weightOf(measure, frame.amount);
        if (!i || !(frame.amount.blocks || frame.amount.bytes)) continue;
        parent.amount.bytes += frame.amount.bytes;
        parent.amount.blocks += frame.amount.blocks;
        if (branches[i].site !== undefined) continue;
        frame.parent = parent;
        parent.children.push(frame);
    }
    const used = frames.filter((frame, i) => !i || frame.parent);
    for (const frame of used) {
        frame.children.sort((a, b) => b.weight - a.weight);
        if (!frame.parent) continue;
        const code = codes[frame.code];
        frame.depth = frame.parent.depth + 1;
        frame.key = keyOf(`${frame.parent.key} ${code?.fullName ?? code?.name} ${code?.module}`);
    }
    return used;
}

/** @param {Snapshot} snapshot @param {Frame} frame */
const nameOf = (snapshot, frame) =>
    frame.parent ? format.functionName(snapshot, frame.code) : "all";

/** Modules get their hues in the order in which they are first drawn. @type {Map<string, number>} */
const huesByModule = new Map();

/** @param {Code} code */
function hueOf({ module, name }) {
    const hue = huesByModule.get(module) ?? HUES[huesByModule.size % HUES.length];
    huesByModule.set(module, hue);
    return hue - 14 + (parseInt(keyOf(name).slice(0, 4), 36) % 28);
}

/** @typedef {{frame: Frame, left: number, width: number}} Box */

/** @param {Frame} zoomed @param {number} pixels @returns {Box[]} */
function layOut(zoomed, pixels) {
    /** @type {Box[]} */
    const boxes = [];
    for (let frame = zoomed.parent; frame; frame = frame.parent)
        boxes.unshift({ frame, left: 0, width: pixels });
    /** @param {Frame} frame @param {number} left */
    function place(frame, left) {
        const width = (frame.weight / zoomed.weight) * pixels;
        if (width < NARROWEST_PX) return;
        boxes.push({ frame, left, width });
        for (const child of frame.children) {
            place(child, left);
            left += (child.weight / zoomed.weight) * pixels;
        }
    }
    place(zoomed, 0);
    return boxes;
}

/** @param {Snapshot} snapshot @param {Box} box @param {Frame} zoomed */
function frameButton(snapshot, { frame, left, width }, zoomed) {
    const code = snapshot.codes[frame.code];
    const name = nameOf(snapshot, frame);
    const kinds = [
        !code && "plain",
        frame.depth < zoomed.depth && "above",
        frame.matches && "match",
    ];
    return element(
        "button",
        {
            class: ["frame", ...kinds.filter(Boolean)].join(" "),
            "data-key": frame.key,
            "aria-label": name,
            tabindex: frame === zoomed ? 0 : -1,
            style: {
                left: `${left}px`,
                width: `${width}px`,
                top: `${frame.depth * ROW_PX}px`,
                "--hue": String(code ? hueOf(code) : 0),
            },
        },
        width >= NARROWEST_LABEL_PX && format.fitted(name, width / CHARACTER_PX - 1),
    );
}

/** Only the rows in view and near it get elements, since stacks can be hundreds of frames deep.
 * @param {Snapshot} snapshot @param {Box[]} boxes @param {Frame} zoomed */
function drawRows(snapshot, boxes, zoomed) {
    const middle = (byId("flame").scrollTop + byId("flame").clientHeight / 2) / ROW_PX;
    const near = boxes.filter(
        ({ frame }) => frame === zoomed || Math.abs(frame.depth - middle) < DRAWN_ROWS / 2,
    );
    fill(byId("frames"), ...near.map((box) => frameButton(snapshot, box, zoomed)));
}

/** The row to scroll to, so that a long trunk does not hide where it branches.
 * @param {Frame} zoomed */
function topRow(zoomed) {
    let fork = zoomed;
    while (fork.children[0]?.weight > 0.9 * zoomed.weight) fork = fork.children[0];
    return Math.max(zoomed.depth - 2, fork.depth - LONGEST_TRUNK);
}

/** @param {Frame} frame @param {string} key */
function neighbour(frame, key) {
    const siblings = frame.parent?.children ?? [frame];
    const index = siblings.indexOf(frame);
    return {
        ArrowUp: frame.parent,
        ArrowDown: frame.children[0],
        ArrowLeft: siblings[index - 1],
        ArrowRight: siblings[index + 1],
    }[key];
}

/** @param {Snapshot} snapshot @param {Measure} measure @param {Frame[]} frames */
function listen(snapshot, measure, frames) {
    const graph = byId("flame");
    /** @param {Event} event */
    const frameOf = ({ target }) => {
        const key = /** @type {HTMLElement} */ (target).dataset.key;
        return frames.find((frame) => frame.key === key);
    };
    /** @param {{clientX: number, clientY: number}} at @param {Frame} frame */
    const describe = (at, frame) => {
        const code = snapshot.codes[frame.code];
        showTooltip(
            at,
            element("code", {}, code?.fullName ?? nameOf(snapshot, frame)),
            `${format.amount(frame.amount, measure)} · ${format.share(frame.weight, frames[0].weight)}`,
            faint(code?.module ?? ""),
        );
    };
    graph.onclick = (event) => {
        const frame = frameOf(event);
        if (frame) setState({ zoom: frame.parent ? frame.key : "" });
    };
    graph.onpointermove = (event) => {
        const frame = frameOf(event);
        if (frame) describe(event, frame);
        else hideTooltip();
    };
    graph.onpointerleave = hideTooltip;
    graph.onkeydown = (event) => {
        const frame = frameOf(event);
        const next = frame && neighbour(frame, event.key);
        const button = next && byKey(graph, next.key);
        if (!button) return hideTooltip();
        event.preventDefault();
        button.focus();
        const { left, bottom } = button.getBoundingClientRect();
        describe({ clientX: left, clientY: bottom }, next);
    };
}

/** @param {Snapshot} snapshot @param {Measure} measure */
export function renderFlame(snapshot, measure) {
    const graph = byId("flame");
    const frames = framesOf(snapshot, measure);
    graph.hidden = measure.certainty === "unknown" || !frames[0].weight;
    fill(
        byId("flame-note"),
        !graph.hidden && "Click a frame to zoom in. Colours tell modules apart.",
    );
    if (graph.hidden) return;
    const zoomed = frames.find((frame) => frame.key === state.zoom && frame.weight) ?? frames[0];
    const shows = `${measure.name} ${zoomed.key}`;
    const boxes = layOut(zoomed, graph.clientWidth);
    const deepest = boxes.reduce((depth, { frame }) => Math.max(depth, frame.depth), 0);
    byId("frames").style.height = `${(deepest + 1) * ROW_PX}px`;
    byId("frames").className = state.search ? "searching" : "";
    if (graph.dataset.shows !== shows) graph.scrollTop = topRow(zoomed) * ROW_PX;
    graph.dataset.shows = shows;
    drawRows(snapshot, boxes, zoomed);
    graph.onscroll = () => drawRows(snapshot, boxes, zoomed);
    listen(snapshot, measure, frames);
}
