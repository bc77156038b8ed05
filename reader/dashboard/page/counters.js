/** A chart for each of the program's own counters. */

import { COLOURS, destroyChart, drawChart } from "page/charts.js";
import { byId, element, faint, fill } from "page/dom.js";
import * as format from "page/format.js";

/** For each slice of the range in which it had a value: the time, and its least, last and greatest.
 * @param {View} view @param {Counter} counter @returns {[number, number[]][]} */
function rowsOf({ snapshot, range }, { updates }) {
    const bySlice = new Map(updates.map(([slice, ...values]) => [slice, values]));
    /** @type {[number, number[]][]} */
    const rows = [];
    /** @type {number | undefined} */
    let last;
    for (let slice = 0; slice <= range.last; slice++) {
        // A slice starts with the value that the one before ended on.
        const values = [...(last === undefined ? [] : [last]), ...(bySlice.get(slice) ?? [])];
        last = bySlice.get(slice)?.[1] ?? last;
        if (last !== undefined && slice >= range.first)
            rows.push([
                snapshot.slices[slice].end,
                [Math.min(...values), last, Math.max(...values)],
            ]);
    }
    return rows;
}

/** @param {View} view @param {Counter} counter @param {Element} card */
function renderCounter(view, counter, card) {
    const [title, holder] = /** @type {HTMLElement[]} */ ([...card.children]);
    const rows = rowsOf(view, counter);
    const pid = view.snapshot.status.processes > 1 && faint(` pid ${counter.pid}`);
    holder.hidden = !rows.length;
    if (!rows.length) return fill(title, counter.name, pid, faint(" was not set yet"));

    const least = format.count(Math.min(...rows.map(([, values]) => values[0])));
    const greatest = format.count(Math.max(...rows.map(([, values]) => values[2])));
    const last = format.count(rows[rows.length - 1][1][1]);
    fill(title, counter.name, pid, faint(` · last ${last} · from ${least} to ${greatest}`));
    drawChart(
        holder,
        rows,
        { spell: format.shortCount, times: true },
        { customBars: true, colors: [COLOURS[2]], dateWindow: [view.range.start, view.range.end] },
    );
}

/** @param {Snapshot} snapshot */
function noteOn({ counters, hasMoreCounters }) {
    if (!counters.length) return "There are none. A program sets counters with libtrace_counter().";
    return hasMoreCounters ? `Only the first ${counters.length} counters are shown.` : "";
}

/** @param {View} view */
export function renderCounters(view) {
    const { counters } = view.snapshot;
    const cards = byId("counters");
    fill(byId("counters-note"), noteOn(view.snapshot));
    for (const card of [...cards.children].slice(counters.length)) {
        destroyChart(/** @type {HTMLElement} */ (card.lastChild));
        card.remove();
    }
    while (cards.children.length < counters.length) {
        const holder = element("div", { class: "counter-chart" });
        cards.append(element("div", { class: "card" }, element("h2", { class: "cut" }), holder));
    }
    counters.forEach((counter, i) => renderCounter(view, counter, cards.children[i]));
}
