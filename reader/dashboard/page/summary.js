/** The header and the totals. */

import { byId, element, faint, fill } from "page/dom.js";
import * as format from "page/format.js";
import { sumsEndedProcesses } from "page/selection.js";

/** @param {Status} status @param {import("page/connection.js").Link} link
 * @returns {[text: string, style: string]} */
function stateOf(status, link) {
    if (status.phase !== "finished" && link.state === "lost")
        return ["Disconnected; trying again", "warning"];
    if (status.phase === "reading") return ["Reading", "warning"];
    if (status.phase === "live" && (status.held.processes || !status.process))
        return status.held.processes ? ["Live", "live"] : ["No process is running", ""];
    if (status.held.processes) return ["Still running when the trace ends", ""];
    return [status.end ? `Ended: ${status.end}` : "Nothing was traced", ""];
}

/** Why the figures are those of an earlier moment, and of which.
 * @typedef {{reason: string, shown: Status}} Hold */

/** @param {Status} latest @param {Hold} hold */
function holdText(latest, { reason, shown }) {
    const text = `${reason}, at ${format.duration(shown.now)}`;
    if (latest.run !== shown.run) return `${text}; another run has begun`;
    return latest.phase === "finished" ? `${text}; the run is over` : text;
}

/** @param {Status | undefined} latest @param {import("page/connection.js").Link} link
 * @param {Hold} [hold] */
export function renderState(latest, link, hold) {
    let [text, style] = [link.state === "lost" ? "Cannot connect; trying again" : "Loading", ""];
    if (latest) [text, style] = hold ? [holdText(latest, hold), "warning"] : stateOf(latest, link);
    const badge = byId("state");
    if (badge.textContent !== text) badge.textContent = text;
    badge.className = `badge ${style}`;
    const refusal = link.reason ? `The server refuses this page. ${link.reason.trim()}` : "";
    if (byId("refusal").textContent !== refusal) byId("refusal").textContent = refusal;
}

/** @param {string} label @param {string} value @param {string} detail */
function tile(label, value, detail) {
    const [figure, error] = value.split(" ± ");
    return element(
        "div",
        { class: "card" },
        faint(label),
        element("strong", {}, figure, Boolean(error) && element("small", {}, ` ± ${error}`)),
        faint(detail),
    );
}

/** @param {Status} status */
function tiles(status) {
    /** @param {Figure} figure @param {(value: number) => string} spell */
    const withError = (figure, spell) =>
        format.figure(figure, spell) + (figure.error ? ` ± ${spell(figure.error)}` : "");
    const size = (/** @type {Figure} */ figure) => withError(figure, format.bytes);
    const count = (/** @type {Figure} */ figure) => withError(figure, format.count);
    const runs = status.phase !== "finished" && status.held.processes > 0;
    /** @param {string} label @param {Holding} holding */
    const holding = (label, { bytes, blocks }, more = "") =>
        tile(label, size(bytes), `blocks: ${count(blocks)}${more}`);
    const { held, left } = status;
    const summed = left.processes > 1 ? `, summed over ${format.count(left.processes)} exits` : "";
    const processes =
        status.processes === 1 ? "" : ` in ${format.count(status.processes)} processes`;
    return [
        runs
            ? tile("Heap now", size(status.heap), `peak ${size(status.peak)}`)
            : tile("Peak heap", size(status.peak), "as asked of the allocator"),
        runs
            ? tile("RSS now", size(status.rss), `peak ${size(status.peakRss)}`)
            : tile("Peak RSS", size(status.peakRss), "resident memory"),
        status.mostlyMapped && tile("Peak mapped", size(status.peakMapped), "by mmap or brk"),
        held.processes > 0 && holding("Still allocated", held),
        left.processes > 0 &&
            holding(sumsEndedProcesses(status) ? "Left at exit" : "Still allocated", left, summed),
        tile("Allocations", count(status.allocations), `frees: ${count(status.frees)}`),
        tile("Allocated", size(status.allocated), "in all, freed or not"),
        tile(
            "Time",
            format.duration(status.now),
            format.counted(status.threads, "thread") + processes,
        ),
    ];
}

/** @param {Status} status */
export function renderSummary(status) {
    const { leader } = status;
    document.title = leader ? `${leader.title} · libtrace` : "libtrace";
    fill(byId("title"), leader?.title ?? "", leader && faint(` · pid ${leader.pid}`));
    const badge = (/** @type {string} */ text) => element("span", { class: "badge warning" }, text);
    fill(
        byId("badges"),
        status.filters.length > 0 && badge("Filtered"),
        status.sampled && badge("Sampled"),
        !status.complete && badge("Incomplete"),
    );
    fill(byId("tiles"), ...tiles(status));
}
