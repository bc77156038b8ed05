/** The sizes and lifetimes of the blocks that were allocated in the range. */

import { bar, byId, element, faint, fill, nothing } from "page/dom.js";
import * as format from "page/format.js";
import { keptCalls } from "page/ledger.js";
import { metricNamed, slicesIn } from "page/selection.js";

const LAST_SIZE_CLASS = 47;

/** @typedef {{label: string, count: number, kind?: string}} Bucket */

/** @param {number[][]} lists @param {number} length */
function sumEach(lists, length) {
    return Array.from({ length }, (_, i) => lists.reduce((sum, list) => sum + (list[i] ?? 0), 0));
}

/** @param {Bucket[]} buckets */
const countOf = (buckets) => buckets.reduce((sum, bucket) => sum + bucket.count, 0);

/** @param {{sizes: number[]}[]} parts @returns {Bucket[]} */
function sizeBuckets(parts) {
    const limit = (/** @type {number} */ power) => format.trimmed(format.bytes(2 ** power));
    const counts = sumEach(
        parts.map((part) => part.sizes),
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
    const labels = format.LIFETIME_CLASSES;
    const counts = sumEach(
        slices.map((slice) => slice.lifetimes),
        labels.length,
    );
    const freed = counts.map((count, i) => ({ count, label: labels[i] }));
    const alive = Math.max(countOf(sizeBuckets(slices)) - countOf(freed), 0);
    return [...freed, { label: "not freed", count: alive, kind: "alive" }];
}

/** @param {string} title @param {string} subject @param {Bucket[]} buckets
 * @param {Pick<Metric, "certainty" | "note">} metric */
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
        metric.note !== null && element("p", { class: "warning" }, metric.note),
        metric.certainty !== "unknown" &&
            (all ? element("div", { class: "histogram" }, ...cells) : nothing("There are none.")),
    );
}

/** A process counts its sizes outside its ring, so it has them exactly whatever the trace lacks,
 * but not by time. @param {View} view @param {string} subject */
function sizeHistogram(view, subject) {
    const { status } = view.snapshot;
    const { range, caveat } = keptCalls(view);
    const calls = { ...metricNamed(view.snapshot, "allocations"), ...caveat };
    const prefersCounted = view.selected
        ? calls.certainty === "unknown"
        : calls.certainty !== "exact";
    if (!prefersCounted || !status.sizes)
        return histogram(
            "Sizes",
            subject,
            sizeBuckets(slicesIn({ ...view, range })),
            ifInexact(calls),
        );
    const note = view.selected ? "This trace has them only for the whole run." : null;
    const buckets = sizeBuckets([{ sizes: status.sizes }]);
    return histogram("Sizes", "all blocks", buckets, { certainty: "exact", note });
}

/** @param {Metric} metric */
const ifInexact = ({ certainty, note }) => ({
    certainty,
    note: certainty === "exact" ? null : note,
});

/** @param {View} view */
export function renderHistograms(view) {
    const subject = view.selected ? "the blocks allocated in the range" : "all blocks";
    const { range, caveat } = keptCalls(view);
    const heap = metricNamed(view.snapshot, view.snapshot.status.ledger ? "leaks" : "peak");
    const lifetimes = ifInexact({ ...heap, ...caveat });
    fill(
        byId("tab-blocks"),
        sizeHistogram(view, subject),
        histogram("Lifetimes", subject, lifetimeBuckets(slicesIn({ ...view, range })), lifetimes),
    );
}
