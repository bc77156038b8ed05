/** Connects the snapshots, the user's choices and the panels. */

import { connect } from "page/connection.js";
import { renderCounters } from "page/counters.js";
import { byId, element, fill } from "page/dom.js";
import { renderFlame } from "page/flame.js";
import { renderHistograms } from "page/histograms.js";
import { renderLanes } from "page/lanes.js";
import { renderLatency } from "page/latency.js";
import { chosenMeasure, renderMetrics, stepMetric } from "page/metrics.js";
import { clearRange, viewOf } from "page/selection.js";
import { renderSites } from "page/sites.js";
import { setState, state, watchState } from "page/state.js";
import { renderState, renderSummary } from "page/summary.js";
import { renderTimeline } from "page/timeline.js";

/** @param {View} view */
function renderCallSites(view) {
    const measure = chosenMeasure(view);
    renderMetrics(view, measure);
    renderFlame(view.snapshot, measure);
    renderSites(view.snapshot, measure);
}

const TABS = [
    { name: "sites", title: "Call sites", render: renderCallSites },
    { name: "blocks", title: "Sizes and lifetimes", render: renderHistograms },
    { name: "threads", title: "Threads", render: renderLanes },
    { name: "latency", title: "Latency", render: renderLatency },
    { name: "counters", title: "Counters", render: renderCounters },
];

const search = /** @type {HTMLInputElement} */ (byId("search"));

/** @type {Snapshot | undefined} */
let shown;
/** What has come since. @type {Partial<Snapshot>} */
let pending = {};
/** @type {import("page/connection.js").Link} */
let link = "connected";
let frozen = false;
let pressed = false;

/** @param {View} view */
function renderTabs(view) {
    const chosen = TABS.find((tab) => tab.name === state.tab) ?? TABS[0];
    const buttons = TABS.map((tab) => {
        byId(`tab-${tab.name}`).hidden = tab !== chosen;
        const onclick = () => setState({ tab: tab.name });
        return element(
            "button",
            { "data-key": tab.name, "aria-pressed": tab === chosen, onclick },
            tab.title,
        );
    });
    fill(byId("tabs"), ...buttons);
    chosen.render(view);
}

function render() {
    document.documentElement.dataset.theme = state.theme;
    if (search.value !== state.search) search.value = state.search;
    if (!shown) return;
    byId("panels").hidden = false;
    const view = viewOf(shown);
    renderSummary(shown.status);
    renderTimeline(view);
    renderTabs(view);
}

/** Redrawing would take away what the user is pressing on, or has marked to copy. */
function showPending() {
    renderState(pending.status ?? shown?.status, link);
    const isHeld = frozen || pressed || getSelection()?.isCollapsed === false;
    if (isHeld || !pending.status || !(shown || pending.slices)) return;
    const isWhole = Boolean(pending.slices);
    shown = /** @type {Snapshot} */ ({ ...shown, ...pending });
    pending = {};
    if (isWhole) render();
    else renderSummary(shown.status);
}

function toggleFreeze() {
    frozen = !frozen && !byId("freeze").hidden;
    byId("freeze").ariaPressed = String(frozen);
    showPending();
}

function toggleTheme() {
    const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    setState({ theme: (state.theme || usual) === "dark" ? "light" : "dark" });
}

function stepBack() {
    if (byId("keys").matches(":popover-open")) byId("keys").hidePopover();
    else if (state.search) setState({ search: "" });
    else if (state.zoom) setState({ zoom: "" });
    else clearRange();
    search.blur();
}

function startSearch() {
    setState({ tab: "sites" });
    search.focus();
}

/** @type {Record<string, (() => void) | undefined>} */
const KEYS = {
    ...Object.fromEntries(TABS.map((tab, i) => [i + 1, () => setState({ tab: tab.name })])),
    m: () => shown && stepMetric(viewOf(shown), 1),
    M: () => shown && stepMetric(viewOf(shown), -1),
    p: toggleFreeze,
    t: toggleTheme,
    "/": startSearch,
    "?": () => byId("keys").togglePopover(),
    Escape: stepBack,
};

addEventListener("keydown", (event) => {
    const action = KEYS[event.key];
    const isTyping = event.target === search && event.key !== "Escape";
    if (!action || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
});
addEventListener("pointerdown", (event) => (pressed = event.button === 0));
for (const name of ["pointerup", "pointercancel", "blur"])
    addEventListener(name, () => (pressed = false));
addEventListener("resize", render);
search.oninput = () => setState({ search: search.value });
byId("freeze").onclick = toggleFreeze;
byId("theme").onclick = toggleTheme;

watchState(render);
render();
await connect({
    update(part) {
        Object.assign(pending, part);
        requestAnimationFrame(showPending);
    },
    link(now) {
        link = now;
        showPending();
    },
});
