/** The sizes and lifetimes of the blocks that were allocated in the range. */

import { bar, byId, element, faint, fill, nothing } from "page/dom.js";
import * as format from "page/format.js";
import { metricNamed, slicesIn } from "page/selection.js";

const LAST_SIZE_CLASS = 47;
const LIFETIME_LIMITS = ["1 µs", "10 µs", "100 µs", "1 ms", "10 ms", "100 ms", "1 s", "10 s"];

/** @typedef {{label: string, count: number, kind?: string}} Bucket */

/** @param {number[][]} lists @param {number} length */
function sumEach(lists, length) {
    return Array.from({ length }, (_, i) => lists.reduce((sum, list) => sum + (list[i] ?? 0), 0));
}

/** @param {Bucket[]} buckets */
const countOf = (buckets) => buckets.reduce((sum, bucket) => sum + bucket.count, 0);

/** @param {Slice[]} slices @returns {Bucket[]} */
function sizeBuckets(slices) {
    const limit = (/** @type {number} */ power) => format.trimmed(format.bytes(2 ** power));
    const counts = sumEach(
        slices.map((slice) => slice.sizes),
        LAST_SIZE_CLASS + 1,
    );
    return counts
        .map((count, i) => ({
            count,
            label: i < LAST_SIZE_CLASS ? `≤ ${limit(i)}` : `> ${limit(i - 1)}`,
        }))
        .slice(counts.findIndex(Boolean), counts.findLastIndex(Boolean) + 1);
}

/** @param {Slice[]} slices @returns {Bucket[]} */
function lifetimeBuckets(slices) {
    const labels = [...LIFETIME_LIMITS.map((limit) => `< ${limit}`), `≥ ${LIFETIME_LIMITS.at(-1)}`];
    const counts = sumEach(
        slices.map((slice) => slice.lifetimes),
        labels.length,
    );
    const freed = counts.map((count, i) => ({ count, label: labels[i] }));
    const alive = Math.max(countOf(sizeBuckets(slices)) - countOf(freed), 0);
    return [...freed, { label: "not freed", count: alive, kind: "alive" }];
}

/** @param {string} title @param {string} subject @param {Bucket[]} buckets @param {Metric} metric */
function histogram(title, subject, buckets, metric) {
    const all = countOf(buckets);
    const most = Math.max(...buckets.map((bucket) => bucket.count));
    const cells = buckets.flatMap(({ label, count, kind }) => [
        faint(label),
        bar(count / most, kind),
        element("span", {}, count ? format.hedged(metric.certainty, format.count(count)) : ""),
        faint(count ? format.share(count, all) : ""),
    ]);
    return element(
        "div",
        { class: "card" },
        element("h2", {}, title, faint(` of ${subject}`)),
        metric.certainty !== "exact" && element("p", { class: "warning" }, metric.note),
        metric.certainty !== "unknown" &&
            (all ? element("div", { class: "histogram" }, ...cells) : nothing("There are none.")),
    );
}

/** @param {View} view */
export function renderHistograms(view) {
    const slices = slicesIn(view);
    const subject = view.selected ? "the blocks allocated in the range" : "all blocks";
    fill(
        byId("tab-blocks"),
        histogram("Sizes", subject, sizeBuckets(slices), metricNamed(view.snapshot, "allocations")),
        histogram(
            "Lifetimes",
            subject,
            lifetimeBuckets(slices),
            metricNamed(view.snapshot, "peak"),
        ),
    );
}
