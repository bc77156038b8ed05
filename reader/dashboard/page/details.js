/** What only some metrics have: more columns for each site, and a table beside the sites. */

import { element, faint, remark, table } from "page/dom.js";
import * as format from "page/format.js";

/** @type {Record<Unit, (value: number) => string>} */
const SPELLINGS = {
    count: format.count,
    bytes: format.bytes,
    ns: format.duration,
    id: (id) => (id ? String(id) : "-"),
    text: String,
};

/** For the keys that do not read well as they are. @type {Record<string, string | undefined>} */
const HEADINGS = {
    live_bytes: "Still live",
    bytes_per_second: "Per second",
    direct_bytes: "Lost itself",
    direct_blocks: "Its blocks",
    kept_bytes: "Lost with it",
};

/** @param {string} text */
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @typedef {{heading: string, cell(details: number[]): Node | string}} Column */

/** @param {Measure} measure @param {number} index @returns {Column} */
function plainColumn({ details, certainty }, index) {
    const { key, unit } = details[index];
    return {
        heading: HEADINGS[key] ?? capitalised(key.replace(/_(bytes|ns)$/, "").replaceAll("_", " ")),
        cell: (values) => format.hedged(certainty, SPELLINGS[unit](values[index])),
    };
}

/** The details are a count for each class of lifetimes, of which the last is "not freed", and then
 * the longest. @param {Measure} measure @returns {Column[]} */
function lifetimeColumns(measure) {
    const longest = measure.details.length - 1;
    const labels = [...format.LIFETIME_CLASSES, "not freed"];
    /** @param {number[]} values */
    const counts = (values) => values.slice(0, longest);
    /** @param {number[]} values */
    const sum = (values) => counts(values).reduce((a, b) => a + b, 0);
    /** @param {number[]} values */
    const median = (values) => {
        let passed = 0;
        return labels[counts(values).findIndex((count) => 2 * (passed += count) >= sum(values))];
    };
    /** @param {number[]} values */
    const spread = (values) => {
        const shares = counts(values).map(
            (count, i) => count && `${labels[i]}: ${format.share(count, sum(values))}`,
        );
        const bars = counts(values).map((count) =>
            element("div", {
                style: { height: count ? `max(2px, ${(100 * count) / sum(values)}%)` : "0" },
            }),
        );
        const title = shares.filter(Boolean).join("\n");
        return element("div", { class: "spread", role: "img", title }, ...bars);
    };
    const wasFreed = (/** @type {number[]} */ values) => values[longest - 1] < sum(values);
    return [
        { heading: "Spread", cell: spread },
        { heading: "Median", cell: median },
        {
            heading: "Longest",
            cell: (values) => (wasFreed(values) ? format.duration(values[longest]) : "-"),
        },
        plainColumn(measure, longest - 1),
    ];
}

/** @param {Measure} measure @returns {Column[]} */
export function detailColumns(measure) {
    if (!measure.details.length) return [];
    if (measure.name === "lifetime") return lifetimeColumns(measure);
    return measure.details.map((_, index) => plainColumn(measure, index));
}

/** Its texts are moved to the front, where a table's names belong.
 * @param {View} view @param {Measure} measure @param {Metric["tables"][0]} own */
function metricTable({ selected }, { certainty }, own) {
    const isName = (/** @type {number} */ i) => own.columns[i].unit === "text";
    const hasHeadings = own.columns.every(({ heading }) => heading);
    const order = [...own.columns.keys()];
    if (hasHeadings) order.sort((a, b) => Number(isName(b)) - Number(isName(a)));
    /** @param {string | number} value @param {Quantity} column */
    const cell = (value, { key, unit }) => {
        if (typeof value === "string") return element("code", {}, value);
        return format.hedged(
            unit === "id" || key === "count" ? "exact" : certainty,
            SPELLINGS[unit](value),
        );
    };
    return [
        element("h2", {}, own.title, selected && faint(" in the whole run")),
        table(
            order.map((i) => capitalised(own.columns[i].heading)),
            own.rows.map((row) => order.map((i) => cell(row[i], own.columns[i]))),
            [...order.keys()].filter((place) => isName(order[place])),
        ),
        own.more > 0 && remark(`Not listed: ${format.counted(own.more, "smaller one")}.`),
    ];
}

/** @param {View} view @param {Measure} measure */
export const metricTables = (view, measure) =>
    measure.tables.flatMap((own) => metricTable(view, measure, own));
