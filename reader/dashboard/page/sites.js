/** The table of call sites, each of which opens into its largest stacks. */

import { detailColumns } from "page/details.js";
import { bar, byId, element, faint, fill, nothing, remark } from "page/dom.js";
import * as format from "page/format.js";
import { findSites, matchesSearch, stackMatches } from "page/search.js";
import { total, weightOf } from "page/selection.js";
import { keyOf, setState, state } from "page/state.js";

const FIRST_ROWS = 20;
const MOST_STACKS = 8;

/** @typedef {import("page/search.js").Finding} Finding */
/** @typedef {{snapshot: Snapshot, measure: Measure, whole: Amount,
 *             columns: import("page/details.js").Column[]}} Table */

/** @param {Snapshot} snapshot @param {Entry} site */
export function siteKey(snapshot, site) {
    const code = snapshot.codes[site.code];
    if (!code) return String(site.code);
    return keyOf(`${code.fullName ?? code.name} ${code.name} ${format.place(code)} ${code.module}`);
}

/** @param {Measure} measure @returns {"bytes" | "blocks"} */
function sortColumn(measure) {
    if (state.sort === "bytes" || state.sort === "blocks") return state.sort;
    return measure.byBytes ? "bytes" : "blocks";
}

/** Those that have anything, largest first.
 * @param {Finding[]} found @param {Entry[]} entries @param {Measure} measure */
function ranked(found, entries, measure) {
    const column = sortColumn(measure);
    const isRest = (/** @type {Finding} */ { index }) =>
        Number(entries[index].code === format.THE_REST);
    const rank = (/** @type {Finding} */ { index }) =>
        state.sort ? 0 : (entries[index].ranks?.[measure.name] ?? 0);
    return found
        .filter(({ amount }) => amount.blocks || amount.bytes)
        .sort(
            (a, b) =>
                isRest(a) - isRest(b) || rank(b) - rank(a) || b.amount[column] - a.amount[column],
        );
}

/** @param {Table} table @param {Entry} entry @param {Amount} amount all or some of the entry's */
function amountCells({ measure, whole }, entry, amount, isPartial = false) {
    const [part, all] = [weightOf(measure, amount), weightOf(measure, whole)];
    const certainty = isPartial ? "at_least" : measure.certainty;
    const error = format.errorOf(amount, measure, entry.leastSize);
    const noun = amount.blocks === 1 ? measure.noun : `${measure.noun}s`;
    /** @param {"bytes" | "blocks"} half @param {(value: number) => string} spell */
    const number = (half, spell) =>
        element(
            "td",
            { class: "number", "data-unit": half === "blocks" ? noun : undefined },
            format.hedged(certainty, spell(amount[half])),
            error[half] > 0 && element("small", {}, ` ± ${spell(error[half])}`),
        );
    const share = element("div", {}, faint(format.share(part, all)), bar(all && part / all));
    return [
        number("bytes", format.bytes),
        number("blocks", format.count),
        element("td", { class: "share" }, share),
    ];
}

/** @param {Snapshot} snapshot @param {Stack} stack */
function frameList({ codes }, { frames, depth }) {
    const items = frames.map((code) =>
        element(
            "li",
            { class: "cut code", title: codes[code].fullName },
            element(matchesSearch(codes[code]) ? "mark" : "span", {}, codes[code].name),
            faint(` ${format.place(codes[code])}`),
        ),
    );
    let more = depth === null && faint("from callers that are too small to list");
    if (depth && depth > frames.length)
        more = faint(format.counted(depth - frames.length, "more frame"));
    return element("ol", {}, ...items, more && element("li", {}, more));
}

/** @param {Table} table @param {Finding} site */
function stackRows(table, site) {
    const { snapshot, measure, columns } = table;
    /** @param {Entry} entry @param {Amount} amount @param {Node} stack */
    const row = (entry, amount, stack) =>
        element(
            "tr",
            { class: "stack" },
            ...amountCells(table, entry, amount),
            element("td", { class: "name", colspan: 2 + columns.length }, stack),
        );
    const own = snapshot.stacks.filter(
        (stack) => stack.parent === site.index && (!state.search || stackMatches(snapshot, stack)),
    );
    const all = own.map((stack, index) => ({ index, amount: measure.of(stack), isPartial: false }));
    const stacks = ranked(all, own, measure).slice(0, MOST_STACKS);
    const rows = stacks.map(({ index, amount }) =>
        row(own[index], amount, frameList(snapshot, own[index])),
    );
    const listed = total(stacks.map(({ amount }) => amount));
    const rest = {
        bytes: site.amount.bytes - listed.bytes,
        blocks: site.amount.blocks - listed.blocks,
    };
    return rest.blocks > 0 && rest.bytes >= 0
        ? [...rows, row(snapshot.sites[site.index], rest, faint("in smaller stacks"))]
        : rows;
}

/** @param {Table} table @param {Finding} found */
function siteRows(table, found) {
    const { snapshot, measure, columns } = table;
    const site = snapshot.sites[found.index];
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
    const details = site.details?.[measure.name];
    const row = element(
        "tr",
        { class: "site" },
        ...amountCells(table, site, found.amount, found.isPartial),
        element(
            "td",
            { class: "name code" },
            code ? element("button", opener, name) : faint(name),
            element("div", { class: "place faint" }, format.place(code)),
        ),
        element("td", { class: "where faint", title: format.place(code) }, format.place(code)),
        ...columns.map(({ heading, cell }) =>
            element(
                "td",
                { class: "number detail", "data-label": heading },
                details ? cell(details) : "",
            ),
        ),
    );
    return isOpen ? [row, ...stackRows(table, found)] : [row];
}

/** @param {Table} table */
function headings({ snapshot, measure, columns }) {
    const isRanked = !state.sort && snapshot.sites.some((site) => site.ranks?.[measure.name]);
    /** @param {string} sort @param {string} text */
    const sorter = (sort, text) =>
        element(
            "th",
            {
                class: "number",
                "aria-sort": sort === sortColumn(measure) && !isRanked ? "descending" : undefined,
            },
            element("button", { "data-key": sort, onclick: () => setState({ sort }) }, text),
        );
    return element(
        "tr",
        {},
        sorter("bytes", "Bytes"),
        sorter("blocks", `${measure.noun[0].toUpperCase()}${measure.noun.slice(1)}s`),
        element("th", { class: "share" }, "Share"),
        element("th", { class: "name" }, "Call site"),
        element("th", { class: "where" }, "Where"),
        ...columns.map(({ heading }) => element("th", { class: "number detail" }, heading)),
    );
}

/** @param {Table} table @param {Finding[]} found @param {boolean} mayMissSome */
function searchSummary({ measure, whole }, found, mayMissSome) {
    const sum = total(found.map(({ amount }) => amount));
    const share = format.share(weightOf(measure, sum), weightOf(measure, whole));
    const doubt = mayMissSome ? " More may lie in stacks that are too small for this page." : "";
    if (!found.length) return `No call site or caller matches.${doubt}`;
    return `Under what matches: ${format.amount(sum, measure)}, or ${share} of all.${doubt}`;
}

/** @param {View} view @param {Measure} measure */
export function renderSites({ snapshot, selected }, measure) {
    const whole = total(snapshot.sites.map(measure.of));
    if (measure.certainty === "unknown" || !(whole.blocks || whole.bytes))
        return fill(byId("sites"), nothing("There is nothing to show."));

    const table = { snapshot, measure, whole, columns: detailColumns(measure) };
    const all = findSites(snapshot, measure);
    const found = ranked(all, snapshot.sites, measure);
    const mayMissSome = all.some(({ isPartial }) => isPartial);
    if (!found.length) return fill(byId("sites"), nothing(searchSummary(table, [], mayMissSome)));

    const shown = state.rows === "all" ? found : found.slice(0, FIRST_ROWS);
    const rows = shown.flatMap((site) => siteRows(table, site));
    const more = { "data-key": "more", onclick: () => setState({ rows: state.rows ? "" : "all" }) };
    const [first] = table.columns;
    fill(
        byId("sites"),
        Boolean(state.search) && element("p", {}, searchSummary(table, found, mayMissSome)),
        element("table", { class: first ? "detailed" : "" }, headings(table), ...rows),
        Boolean(first && (selected || state.search)) &&
            remark(`From "${first.heading}" on, the columns are of the whole site and run.`),
        found.length > FIRST_ROWS &&
            element(
                "button",
                more,
                state.rows ? "Show fewer" : `Show all ${format.count(found.length)}`,
            ),
    );
}
