/** Builds elements. Strings only ever become text nodes, so no name can turn into markup. */

/** @typedef {Node | string | null | false} Child */
/** @typedef {{class?: string, style?: Record<string, string>, onclick?: () => void,
 *             [attribute: string]: unknown}} Properties */

/** @param {Child[]} children @returns {(Node | string)[]} */
const present = (children) => children.filter((child) => child !== null && child !== false);

/** @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Properties} [properties] @param {Child[]} children */
export function element(tag, { style = {}, onclick, ...attributes } = {}, ...children) {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes))
        if (value !== undefined) made.setAttribute(name, String(value));
    for (const [name, value] of Object.entries(style)) made.style.setProperty(name, value);
    if (onclick) made.addEventListener("click", onclick);
    made.append(...present(children));
    return made;
}

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {HTMLElement} parent @param {string} key */
export function byKey(parent, key) {
    return /** @type {HTMLElement | null} */ (
        parent.querySelector(`[data-key="${CSS.escape(key)}"]`)
    );
}

/** Replaces the children. The focus passes to the new element with the same `data-key`, and
 * wide tables stay scrolled as they were.
 * @param {HTMLElement} parent @param {Child[]} children */
export function fill(parent, ...children) {
    const focused = document.activeElement;
    const key = parent.contains(focused) && focused?.getAttribute("data-key");
    const scrolls = () => [...parent.querySelectorAll(".scrolls")];
    const offsets = scrolls().map((each) => each.scrollLeft);
    parent.replaceChildren(...present(children));
    scrolls().forEach((each, i) => offsets[i] && each.scrollTo(offsets[i], 0));
    if (key) byKey(parent, key)?.focus({ preventScroll: true });
}

/** @param {Child[]} text */
export const faint = (...text) => element("span", { class: "faint" }, ...text);

/** @param {Child[]} text */
export const remark = (...text) => element("p", { class: "faint" }, ...text);

/** @param {Child[]} text */
export const nothing = (...text) => element("div", { class: "empty" }, ...text);

/** @param {string} colour */
export const swatch = (colour) =>
    element("span", { class: "swatch", style: { background: colour } });

/** @param {number} fraction @param {string} [kind] */
export function bar(fraction, kind = "") {
    const style = { width: `${100 * fraction}%`, visibility: fraction ? "visible" : "hidden" };
    return element("div", { class: `bar ${kind}`, style });
}

/** A table whose columns hold numbers, but for those in `texts`.
 * @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows, texts = [0]) {
    /** @param {"th" | "td"} tag @param {Child[]} cells */
    const row = (tag, cells) =>
        element(
            "tr",
            {},
            ...cells.map((cell, i) =>
                element(tag, { class: texts.includes(i) ? "" : "number" }, cell),
            ),
        );
    const made = element(
        "table",
        {},
        row("th", headings),
        ...rows.map((cells) => row("td", cells)),
    );
    return element("div", { class: "scrolls" }, made);
}

/** @param {{clientX: number, clientY: number}} at @param {Child[]} lines */
export function showTooltip(at, ...lines) {
    const tooltip = byId("tooltip");
    fill(tooltip, ...present(lines).map((line) => element("div", {}, line)));
    tooltip.hidden = false;
    tooltip.style.left = "0";
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const left = at.clientX + width + 30 < innerWidth ? at.clientX + 14 : at.clientX - width - 14;
    tooltip.style.left = `${Math.max(left, 0)}px`;
    tooltip.style.top = `${Math.min(at.clientY + 14, innerHeight - height - 8)}px`;
}

export function hideTooltip() {
    byId("tooltip").hidden = true;
}
