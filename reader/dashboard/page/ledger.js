/** What a range can say where the heap is a ledger's, and single calls are kept in part or not. */

import { timeText } from "page/selection.js";

/** @typedef {Pick<Metric, "certainty" | "note">} Caveat */

/** For an answer that needs single calls: the part of the range that has them, and what that makes
 * the answer worth. @param {View} view @returns {{range: SliceRange, caveat?: Caveat}} */
export function keptCalls(view) {
    const { snapshot, range } = view;
    const { ledger, now } = snapshot.status;
    if (!ledger) return { range };
    const from = ledger.callsFrom;
    if (from === undefined) {
        const note = "This needs single calls, which this trace does not keep.";
        return { range, caveat: { certainty: "unknown", note } };
    }
    const first = snapshot.slices.findIndex((slice) => slice.start >= from);
    if (first >= 0 && first <= range.first && ledger.onlyLostCalls) return { range };
    const period = `from ${timeText(view, from)} to ${timeText(view, now)}`;
    const note = `This needs single calls, which are kept only ${period}.`;
    if (first < 0 || first > range.last) return { range, caveat: { certainty: "unknown", note } };
    return {
        range: { ...range, first: Math.max(first, range.first) },
        caveat: { certainty: "at_least", note },
    };
}

/** For the heap at a moment within the run. @param {View} view @param {Metric} peak
 * @returns {Caveat | undefined} */
export function ledgerCaveat({ snapshot }, peak) {
    if (!snapshot.status.ledger || peak.certainty === "unknown") return undefined;
    const note = "The ledger knows the heap only at some moments, and then its largest stacks.";
    return { certainty: "estimated", note };
}
