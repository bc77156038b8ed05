/** Connects the snapshots, the user's choices and the panels. */

import { connect } from "page/connection.js";
import { renderCounters } from "page/counters.js";
import { metricTables } from "page/details.js";
import { byId, element, fill } from "page/dom.js";
import { renderFlame } from "page/flame.js";
import { renderHistograms } from "page/histograms.js";
import { renderThreads } from "page/threads.js";
import { renderLatency } from "page/latency.js";
import { chosenMeasure, renderMetrics, stepMetric } from "page/metrics.js";
import { renderNotes } from "page/notes.js";
import { renderProcesses } from "page/processes.js";
import { clearRange, keepRangeToItsRun, viewOf } from "page/selection.js";
import { renderSites } from "page/sites.js";
import { setState, state, watchState } from "page/state.js";
import { renderState, renderSummary } from "page/summary.js";
import { renderTimeline } from "page/timeline.js";

/** @param {View} view */
function renderCallSites(view) {
    const measure = chosenMeasure(view);
    renderMetrics(view, measure);
    renderFlame(view.snapshot, measure);
    renderSites(view, measure);
    fill(byId("metric-table"), ...metricTables(view, measure));
}

const TABS = [
    { name: "sites", title: "Call sites", render: renderCallSites },
    { name: "blocks", title: "Sizes and lifetimes", render: renderHistograms },
    { name: "threads", title: "Threads", render: renderThreads },
    { name: "latency", title: "Latency", render: renderLatency },
    { name: "counters", title: "Counters", render: renderCounters },
    { name: "processes", title: "Processes", render: renderProcesses },
];

const search = /** @type {HTMLInputElement} */ (byId("search"));

/** @type {Snapshot | undefined} */
let shown;
/** What has come since. @type {Partial<Snapshot>} */
let pending = {};
/** @type {import("page/connection.js").Link} */
let link = { state: "connected" };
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
    chooseProcess(state.process);
    document.documentElement.dataset.theme = state.theme;
    if (search.value !== state.search) search.value = state.search;
    if (!shown) return;
    byId("panels").hidden = false;
    const view = viewOf(shown);
    renderSummary(shown.status);
    renderNotes(view);
    renderTimeline(view);
    renderTabs(view);
}

/** A status that comes alone only brings the totals of a running snapshot forward. The end of a run,
 * or another run, waits for the snapshot, so that no old panel passes for a part of it.
 * @param {Partial<Snapshot>} part */
function receive(part) {
    const known = pending.status ?? shown?.status;
    const { status } = part;
    const goesOn =
        status?.phase !== "finished" &&
        (!known || (known.phase !== "finished" && known.run === status?.run));
    if (part.slices || goesOn) Object.assign(pending, part);
    requestAnimationFrame(showPending);
}

/** Redrawing would take away what the user has marked to copy.
 * @returns {import("page/summary.js").Hold | undefined} */
function currentHold() {
    if (!shown || (pending.slices && pending.status?.process !== shown.status.process))
        return undefined;
    if (frozen) return { reason: "Frozen", shown: shown.status };
    const isMarked = pending.status && getSelection()?.isCollapsed === false;
    return isMarked ? { reason: "Held while text is selected", shown: shown.status } : undefined;
}

function showPending() {
    const hold = currentHold();
    // Nor is anything redrawn under a pressed mouse button or Space, which would lose the click.
    if (!hold && !pressed && pending.status && (shown || pending.slices)) {
        const isWhole = Boolean(pending.slices);
        shown = /** @type {Snapshot} */ ({ ...shown, ...pending });
        pending = {};
        keepRangeToItsRun(shown);
        if (isWhole) render();
        else renderSummary(shown.status);
    }
    const latest = pending.status ?? shown?.status;
    renderState(hold ? latest : (shown?.status ?? latest), link, hold);
    byId("freeze").hidden = !shown || shown.status.phase === "finished";
}

function release() {
    pressed = false;
    requestAnimationFrame(showPending);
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
    else if (state.to) clearRange();
    else setState({ process: "" });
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
addEventListener("keydown", (event) => (pressed ||= event.key === " "));
addEventListener("keyup", (event) => event.key === " " && release());
for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, release);
document.addEventListener("selectionchange", showPending);
addEventListener("resize", render);
search.oninput = () => setState({ search: search.value });
byId("freeze").onclick = toggleFreeze;
byId("theme").onclick = toggleTheme;

watchState(render);
const chooseProcess = connect(
    {
        update: receive,
        link(now) {
            link = now;
            showPending();
        },
        gone: () => setState({ process: "", tab: "processes" }, { amends: true }),
    },
    state.process,
);
render();
