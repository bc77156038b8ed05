/** The distribution of one kind of call or span within a range. */

export const PERCENTILES = ["50", "90", "99", "99.9"];

/** @param {[duration: number, count: number][]} sorted @param {number} rank */
function atRank(sorted, rank) {
    let passed = 0;
    return sorted.find(([, count]) => (passed += count) >= rank)?.[0] ?? 0;
}

/** As `tracereader latency` computes it, but for any coarser rounding.
 * @param {Times} times @param {SliceRange} range @returns {Times} */
export function timesWithin(times, { first, last }) {
    /** @type {Map<number, number>} */
    const counts = new Map();
    let [count, cut, total, least, most] = [0, 0, 0, Infinity, 0];
    for (const [slice, cutHere, sum, min, max, ...pairs] of times.slices ?? []) {
        if (slice < first || slice > last) continue;
        cut += cutHere;
        total += sum;
        if (pairs.length) [least, most] = [Math.min(least, min), Math.max(most, max)];
        for (let i = 0, duration = 0; i < pairs.length; i += 2) {
            duration += pairs[i];
            counts.set(duration, (counts.get(duration) ?? 0) + pairs[i + 1]);
            count += pairs[i + 1];
        }
    }
    const sorted = [...counts].sort(([a], [b]) => a - b);
    /** @param {string} percent */
    const percentile = (percent) => {
        const rank = Math.ceil((count * Math.round(Number(percent) * 10)) / 1000);
        return rank >= count ? most : Math.min(Math.max(atRank(sorted, rank), least), most);
    };
    return {
        ...times,
        count,
        cut,
        total_ns: total,
        max_ns: count ? most : null,
        percentiles_ns: Object.fromEntries(
            PERCENTILES.map((percent) => [percent, count ? percentile(percent) : null]),
        ),
    };
}

/** How far a percentile within a range may be from the truth, as a share of it.
 * @param {Times} times */
export const roundingOf = ({ bits }) => (bits === undefined ? 0 : 2 ** -(bits + 1));
