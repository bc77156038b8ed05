/** The choice of a metric, and its answer in a sentence. */

import { byId, element, fill } from "page/dom.js";
import { measureNamed, narrowings } from "page/selection.js";
import { setState, state } from "page/state.js";

/** Without a choice: the peak of a run that is over, and otherwise what is still allocated.
 * @param {View} view */
export function chosenMeasure(view) {
    if (state.metric) return measureNamed(view, state.metric);
    const usual = view.selected || view.snapshot.status.running ? "leaks" : "peak";
    const candidates = [usual, "leaks", "allocations"].map((name) => measureNamed(view, name));
    return candidates.find((measure) => measure.certainty !== "unknown") ?? candidates[0];
}

/** @param {View} view @param {number} step */
export function stepMetric(view, step) {
    const names = view.snapshot.metrics.map((metric) => metric.name);
    const next = (names.indexOf(chosenMeasure(view).name) + step) % names.length;
    setState({ tab: "sites", metric: names.at(next), zoom: "" });
}

/** @param {View} view @param {Measure} measure */
export function renderMetrics(view, measure) {
    const ignoresRange = (/** @type {Metric} */ { name }) => view.selected && !narrowings.has(name);
    const buttons = view.snapshot.metrics.map((metric) =>
        element(
            "button",
            {
                class: metric.certainty === "unknown" || ignoresRange(metric) ? "dim" : "",
                title: metric.title,
                "data-key": metric.name,
                "aria-pressed": metric.name === measure.name,
                onclick: () => setState({ metric: metric.name, zoom: "" }),
            },
            metric.name,
        ),
    );
    fill(byId("metrics"), ...buttons);

    const warning = (/** @type {string} */ text) =>
        element("span", { class: "warning" }, ` ${text}`);
    fill(
        byId("headline"),
        measure.headline,
        measure.note !== null && warning(measure.note),
        ignoresRange(measure) && warning("This metric is of the whole run, not of the range."),
    );
}
