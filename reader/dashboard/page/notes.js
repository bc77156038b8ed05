/** What should be known before the figures are read: what they cover, lack or leave aside. */

import { byId, element, fill } from "page/dom.js";
import * as format from "page/format.js";
import { measureNamed } from "page/measures.js";
import { pickProcess } from "page/processes.js";
import { total } from "page/selection.js";
import { setState } from "page/state.js";

/** @param {string} kind @param {import("page/dom.js").Child[]} text */
const note = (kind, ...text) => element("p", { class: `note ${kind}` }, ...text);

/** @param {string} key @param {string} text @param {() => void} onclick */
const link = (key, text, onclick) =>
    element("button", { class: "link", "data-key": key, onclick }, text);

/** @param {Snapshot} snapshot */
function scopeNote({ status: { process, leader } }) {
    const text = `Only pid ${leader?.pid} is shown. `;
    const back = link("all", "Show all processes", () => setState({ process: "", zoom: "" }));
    return Boolean(process) && note("scope", text, back);
}

/** @param {Status} status */
const filterNote = ({ filters }) =>
    filters.length > 0 && note("scope", "Filtered by ", element("code", {}, filters.join("  ")));

/** The badge already says how a lone process ended. @param {Snapshot} snapshot */
function killedNote({ status, processes }) {
    const killed = processes.filter((process) => process.killed && !process.summed);
    if (!killed.length || status.process || processes.length === 1) return false;
    const last = killed.reduce((a, b) => (b.end > a.end ? b : a));
    const others = killed.length - 1;
    return note(
        "bad",
        `${last.title} (pid ${last.pid}): ${last.fate}. `,
        last.hasPage && link("killed", "Show it", () => pickProcess(last.key)),
        others > 0 && ` ${format.counted(others, "other")} did not exit either. `,
        (others > 0 || !last.hasPage) &&
            link("list", "List them", () => setState({ tab: "processes" })),
    );
}

/** @param {Status} status */
function mappedNote({ mostlyMapped, peakMapped, process }) {
    const show = () => setState({ tab: "sites", metric: "mapped", zoom: "", search: "" });
    return (
        mostlyMapped &&
        note(
            "",
            `Mappings outweigh the heap: up to ${format.figure(peakMapped, format.bytes)} came ` +
                "from mmap or brk, and is in none of the heap's figures. ",
            !process && link("mapped", "Show who mapped it", show),
        )
    );
}

/** What is suppressed, or a runtime's own, is left out as in the metric. @param {View} view */
function leakNote(view) {
    const measure = measureNamed(view, "unreachable");
    const lost = total(view.snapshot.sites.map(measure.of));
    const show = () => setState({ tab: "sites", metric: measure.name, zoom: "", search: "" });
    const text = `Leaked: nothing points to ${format.amount(lost, measure)}. `;
    return lost.blocks > 0 && note("bad", text, link("leaked", "Show where", show));
}

/** @param {View} view */
export function renderNotes(view) {
    const { snapshot } = view;
    const { status } = snapshot;
    fill(
        byId("notes"),
        scopeNote(snapshot),
        filterNote(status),
        killedNote(snapshot),
        leakNote(view),
        ...status.notes.map((text) => note("", text)),
        mappedNote(status),
    );
}
