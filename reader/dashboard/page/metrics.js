/** The choice of a metric, and its answer in a sentence. */

import { byId, element, faint, fill } from "page/dom.js";
import * as format from "page/format.js";
import { measureNamed } from "page/measures.js";
import { total } from "page/selection.js";
import { setState, state } from "page/state.js";

/** Without a choice: the peak of a run that is over, and otherwise what is still allocated.
 * @param {View} view */
export function chosenMeasure(view) {
    if (state.metric) return measureNamed(view, state.metric);
    const usual = view.selected || view.snapshot.status.held.processes ? "leaks" : "peak";
    const candidates = [usual, "leaks", ...(view.selected ? ["growth"] : []), "allocations"].map(
        (name) => measureNamed(view, name),
    );
    return candidates.find((measure) => measure.certainty !== "unknown") ?? candidates[0];
}

/** @param {View} view @param {number} step */
export function stepMetric(view, step) {
    const names = view.snapshot.metrics.map((metric) => metric.name);
    const next = (names.indexOf(chosenMeasure(view).name) + step) % names.length;
    setState({ tab: "sites", metric: names.at(next), zoom: "" });
}

/** What `leaks` does not blame on the program. @param {View} view @param {Measure} measure */
function setApart({ selected }, measure) {
    /** @param {Amount} amount @param {string} what */
    const part = (amount, what) => amount.blocks && `${format.amount(amount, measure)} ${what}`;
    const parts = [
        part(measure.runtime, "of the runtimes' own"),
        part(measure.suppressed, "suppressed"),
    ].filter(Boolean);
    const label = selected ? "Set apart in the whole run" : "Set apart";
    return parts.length > 0 && faint(` ${label}: ${parts.join("; ")}.`);
}

/** A range's own sentence has its margin already. @param {View} view @param {Measure} measure */
function margin({ snapshot, selected }, measure) {
    const error = format.errorOfTotal(total(snapshot.sites.map(measure.of)), measure);
    return !selected && error > 0 && ` The total is to ± ${format.bytes(error)}.`;
}

/** @param {View} view @param {Measure} measure */
export function renderMetrics(view, measure) {
    const buttons = view.snapshot.metrics.map((metric) =>
        element(
            "button",
            {
                class: metric.certainty === "unknown" ? "dim" : "",
                title: metric.title,
                "data-key": metric.name,
                "aria-pressed": metric.name === measure.name,
                onclick: () => setState({ metric: metric.name, zoom: "" }),
            },
            metric.name,
        ),
    );
    fill(byId("metrics"), ...buttons);

    fill(
        byId("headline"),
        measure.headline,
        margin(view, measure),
        measure.certainty !== "unknown" && setApart(view, measure),
        measure.note !== null && element("span", { class: "warning" }, ` ${measure.note}`),
    );
}
