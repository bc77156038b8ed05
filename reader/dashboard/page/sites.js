/** The table of call sites, each of which opens into its largest stacks. */

import { bar, byId, element, faint, fill, nothing } from "page/dom.js";
import * as format from "page/format.js";
import { total, weightOf } from "page/selection.js";
import { keyOf, matchesSearch, setState, state } from "page/state.js";

const FIRST_ROWS = 20;
const MOST_STACKS = 8;

/** @param {Snapshot} snapshot @param {Entry} site */
export function siteKey(snapshot, site) {
    const code = snapshot.codes[site.code];
    if (!code) return String(site.code);
    return keyOf(`${code.fullName ?? code.name} ${format.place(code)} ${code.module}`);
}

/** @param {Measure} measure @returns {"bytes" | "blocks"} */
function sortColumn(measure) {
    if (state.sort === "bytes" || state.sort === "blocks") return state.sort;
    return measure.byBytes ? "bytes" : "blocks";
}

/** The entries that have anything, largest first.
 * @template {Entry} Kind @param {Kind[]} entries @param {Measure} measure */
function ranked(entries, measure) {
    const column = sortColumn(measure);
    const isRest = (/** @type {Entry} */ entry) => Number(entry.code === format.THE_REST);
    return entries
        .map((entry, index) => ({ entry, index, amount: measure.of(entry) }))
        .filter(({ amount }) => amount.blocks || amount.bytes)
        .sort((a, b) => isRest(a.entry) - isRest(b.entry) || b.amount[column] - a.amount[column]);
}

/** @param {Measure} measure @param {Amount} amount @param {Amount} whole */
function amountCells(measure, amount, whole) {
    const [part, all] = [weightOf(measure, amount), weightOf(measure, whole)];
    const number = (/** @type {string} */ text) =>
        element("td", { class: "number" }, format.hedged(measure.certainty, text));
    const share = element("div", {}, faint(format.share(part, all)), bar(all && part / all));
    return [
        number(format.bytes(amount.bytes)),
        number(format.count(amount.blocks)),
        element("td", { class: "share" }, share),
    ];
}

/** @param {Snapshot} snapshot @param {Stack} stack */
function frameList({ codes }, { frames, depth }) {
    const items = frames.map((code) =>
        element(
            "li",
            { class: "cut code", title: codes[code].fullName },
            codes[code].name,
            faint(` ${format.place(codes[code])}`),
        ),
    );
    const more =
        depth > frames.length && faint(format.counted(depth - frames.length, "more frame"));
    return element("ol", {}, ...items, more && element("li", {}, more));
}

/** @param {Snapshot} snapshot @param {Measure} measure @param {number} site @param {Amount} whole */
function stackRows(snapshot, measure, site, whole) {
    /** @param {Amount} amount @param {Node} stack */
    const row = (amount, stack) =>
        element(
            "tr",
            { class: "stack" },
            ...amountCells(measure, amount, whole),
            element("td", { colspan: 2 }, stack),
        );
    const own = snapshot.stacks.filter((stack) => stack.parent === site);
    const stacks = ranked(own, measure).slice(0, MOST_STACKS);
    const rows = stacks.map(({ entry, amount }) => row(amount, frameList(snapshot, entry)));
    const all = measure.of(snapshot.sites[site]);
    const listed = total(stacks.map(({ amount }) => amount));
    const rest = { bytes: all.bytes - listed.bytes, blocks: all.blocks - listed.blocks };
    return rest.blocks > 0 && rest.bytes >= 0
        ? [...rows, row(rest, faint("in smaller stacks"))]
        : rows;
}

/** @param {Snapshot} snapshot @param {Measure} measure @param {number} index @param {Amount} whole */
function siteRows(snapshot, measure, index, whole) {
    const site = snapshot.sites[index];
    const code = snapshot.codes[site.code];
    const key = siteKey(snapshot, site);
    const isOpen = Boolean(code) && state.open === key;
    const name = format.functionName(snapshot, site.code);
    const opener = {
        class: "cut",
        title: code?.fullName,
        "data-key": key,
        "aria-expanded": isOpen,
        onclick: () => setState({ open: isOpen ? "" : key }),
    };
    const row = element(
        "tr",
        { class: "site" },
        ...amountCells(measure, measure.of(site), whole),
        element("td", { class: "code" }, code ? element("button", opener, name) : faint(name)),
        element("td", { class: "where faint" }, format.place(code)),
    );
    return isOpen ? [row, ...stackRows(snapshot, measure, index, whole)] : [row];
}

/** @param {Measure} measure */
function headings(measure) {
    /** @param {string} sort @param {string} text */
    const sorter = (sort, text) =>
        element(
            "th",
            {
                class: "number",
                "aria-sort": sort === sortColumn(measure) ? "descending" : undefined,
            },
            element("button", { "data-key": sort, onclick: () => setState({ sort }) }, text),
        );
    return element(
        "tr",
        {},
        sorter("bytes", "Bytes"),
        sorter("blocks", `${measure.noun[0].toUpperCase()}${measure.noun.slice(1)}s`),
        element("th", { class: "share" }, "Share"),
        element("th", {}, "Call site"),
        element("th", { class: "where" }, "Where"),
    );
}

/** @param {Snapshot} snapshot @param {Measure} measure */
export function renderSites(snapshot, measure) {
    const all = measure.certainty === "unknown" ? [] : ranked(snapshot.sites, measure);
    const found = all.filter(
        ({ entry }) => !state.search || matchesSearch(snapshot.codes[entry.code]),
    );
    if (!found.length) {
        fill(
            byId("sites"),
            nothing(all.length ? "No call site matches." : "There is nothing to show."),
        );
        return;
    }
    const whole = total(all.map(({ amount }) => amount));
    const shown = state.rows === "all" ? found : found.slice(0, FIRST_ROWS);
    const rows = shown.flatMap(({ index }) => siteRows(snapshot, measure, index, whole));
    const more = { "data-key": "more", onclick: () => setState({ rows: state.rows ? "" : "all" }) };
    fill(
        byId("sites"),
        element("table", {}, headings(measure), ...rows),
        found.length > FIRST_ROWS &&
            element(
                "button",
                more,
                state.rows ? "Show fewer" : `Show all ${format.count(found.length)}`,
            ),
    );
}
