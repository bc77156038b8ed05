/** What a search finds: the call sites that match it, and the part of every other that lies under a
 * caller that does. */

import * as format from "page/format.js";
import { total, weightOf } from "page/selection.js";
import { state } from "page/state.js";

/** @param {Code | undefined} code */
export function matchesSearch(code) {
    if (!code || !state.search) return false;
    const text = [code.name, code.fullName, format.place(code), code.file, code.module].join("\n");
    const query = state.search.trim().toLowerCase();
    // Line 12 is not line 120.
    if (/:\d+$/.test(query)) return format.place(code).toLowerCase().endsWith(query);
    return text.toLowerCase().includes(query);
}

/** @param {Code} code */
const functionOf = (code) => `${code.fullName ?? code.name}\n${code.module}`;

/** For the flame graph, which has no lines: whether a function matches, or any line of it.
 * @param {Snapshot} snapshot @returns {(code: Code | undefined) => boolean} */
export function functionMatcher({ codes }) {
    const found = new Set(codes.filter(matchesSearch).map(functionOf));
    return (code) => Boolean(code && found.has(functionOf(code)));
}

/** @param {Snapshot} snapshot @param {Stack} stack */
export const stackMatches = ({ codes }, { frames }) =>
    frames.some((at) => matchesSearch(codes[at]));

/** @param {Amount[]} sums @param {number} index @param {Amount} amount */
function addTo(sums, index, amount) {
    sums[index] = total([sums[index] ?? total([]), amount]);
}

/** By site, what lies under a matching function; and whether some may be among the smaller ones.
 * @param {Snapshot} snapshot @param {Measure} measure */
function underFunctions({ branches, codes }, measure) {
    /** @type {Amount[]} */
    const sums = [];
    /** @type {boolean[]} */
    const isUnder = [];
    let isWhole = true;
    branches.forEach((branch, i) => {
        isUnder[i] = i > 0 && (isUnder[branch.parent] || matchesSearch(codes[branch.code]));
        if (branch.site !== undefined && isUnder[i]) addTo(sums, branch.site, measure.of(branch));
        if (branch.code === format.THE_REST && measure.of(branch).blocks) isWhole = false;
    });
    return { sums, isWhole };
}

/** By site, the sum of the listed stacks that pass a test.
 * @param {Snapshot} snapshot @param {Measure} measure @param {(stack: Stack) => boolean} counts */
function sumStacks({ stacks }, measure, counts) {
    /** @type {Amount[]} */
    const sums = [];
    for (const stack of stacks.filter(counts)) addTo(sums, stack.parent, measure.of(stack));
    return sums;
}

/** `isPartial` if more of the site may lie under the match, in stacks that the page does not have.
 * @typedef {{index: number, amount: Amount, isPartial: boolean}} Finding */

/** The tree of functions has nearly every stack but no caller's line, and the listed stacks have
 * lines. So each gives a lower bound, and either may be exact.
 * @param {Snapshot} snapshot @param {Measure} measure @returns {Finding[]} one for each site */
export function findSites(snapshot, measure) {
    const whole = snapshot.sites.map((site, index) => {
        return { index, amount: measure.of(site), isPartial: false };
    });
    if (!state.search) return whole;
    const functions = underFunctions(snapshot, measure);
    const matching = sumStacks(snapshot, measure, (stack) => stackMatches(snapshot, stack));
    const judged = sumStacks(snapshot, measure, (stack) => stack.depth === stack.frames.length);
    const mayNameLine = /(:|0x|^)[\da-f]*\d[\da-f]*$/i.test(state.search.trim());
    return whole.map((all) => {
        const { index } = all;
        if (matchesSearch(snapshot.codes[snapshot.sites[index].code])) return all;
        const [a, b] = [functions.sums[index] ?? total([]), matching[index] ?? total([])];
        const amount = weightOf(measure, a) > weightOf(measure, b) || !b.blocks ? a : b;
        const isExact =
            (functions.isWhole && !mayNameLine) ||
            [amount, judged[index] ?? total([])].some((part) => part.blocks === all.amount.blocks);
        return { index, amount, isPartial: !isExact };
    });
}
