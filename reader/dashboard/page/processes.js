/** The list of processes, from which one is picked for the whole page to show. */

import { byId, element, faint, fill, remark, table } from "page/dom.js";
import * as format from "page/format.js";
import { setState, state } from "page/state.js";

const FIRST_ROWS = 50;

/** @param {string} process */
export const pickProcess = (process) => setState({ process, tab: "sites", zoom: "", open: "" });

/** @param {ProcessRow} process */
function nameOf({ key, title, hasPage, summed }) {
    if (summed) return element("code", {}, title, faint(` × ${format.count(summed)}`));
    if (!hasPage) return element("code", {}, title);
    const properties = {
        class: "code link",
        "data-key": key,
        "aria-current": key === state.process,
        onclick: () => pickProcess(key),
    };
    return element("button", properties, title);
}

/** @param {ProcessRow} process */
function endOf({ summed, killed, failed, fate }) {
    const text = summed ? `ended earlier${killed ? `; ${format.count(killed)} killed` : ""}` : fate;
    return element("span", { class: killed || failed ? "bad" : "" }, text);
}

/** When it ran, within the whole run. @param {ProcessRow} process @param {number} now */
function lifeOf({ start, end }, now) {
    const percent = (/** @type {number} */ ns) => `${(100 * ns) / Math.max(now, end, 1)}%`;
    const style = { "margin-left": percent(start), width: percent(end - start) };
    const title = `From ${format.duration(start)}, for ${format.duration(end - start)}`;
    return element("div", { class: "life", title }, element("div", { class: "bar", style }));
}

/** Those that were killed come first, and then those with the highest peaks.
 * @param {ProcessRow} a @param {ProcessRow} b */
const byInterest = (a, b) =>
    Number(!b.summed && b.killed) - Number(!a.summed && a.killed) ||
    (b.peak.value ?? 0) - (a.peak.value ?? 0) ||
    a.start - b.start;

/** @param {Snapshot} snapshot */
function limitsOf({ processes, unlistedProcesses }) {
    const lacksPage = processes.some(({ hasPage, summed }) => !hasPage && !summed);
    return [
        processes.some(({ hasPage }) => hasPage) && "Click a process to see it by itself. ",
        processes.length > 1 && lacksPage && "For one that is no link, use --process PID. ",
        processes.some(({ summed }) => summed) &&
            "A row with × sums processes that ended long ago; its peaks are the highest of theirs. ",
        unlistedProcesses > 0 && `Not listed: ${format.count(unlistedProcesses)} smaller ones.`,
    ];
}

/** @param {View} view */
export function renderProcesses({ snapshot, selected }) {
    const all = snapshot.processes.toSorted(byInterest);
    const rows = (state.rows === "all" ? all : all.slice(0, FIRST_ROWS)).map((process) => [
        nameOf(process),
        process.summed ? "" : String(process.pid),
        format.figure(process.peak, format.bytes),
        endOf(process),
        lifeOf(process, snapshot.status.now),
        format.figure(process.live, format.bytes),
        format.figure(process.peakRss, format.bytes),
        format.figure(process.allocations, format.count),
        process.summed ? "" : String(process.ppid),
    ]);
    const first = ["Process", "Pid", "Peak heap", "End", "Ran"];
    const headings = [...first, "Not freed", "Peak RSS", "Allocations", "Parent"];
    const more = { "data-key": "more", onclick: () => setState({ rows: "all" }) };
    fill(
        byId("tab-processes"),
        element("h2", {}, "Processes", selected && faint(" in the whole run")),
        table(headings, rows, [0, 3, 4]),
        rows.length < all.length && element("button", more, `Show all ${all.length}`),
        remark(...limitsOf(snapshot)),
    );
}
