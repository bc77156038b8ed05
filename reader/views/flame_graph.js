// @ts-check
// Zoom and search for the SVG of flame_graph.c. Names only ever become text, never markup.
(() => {
    "use strict";

    const SVG = "http://www.w3.org/2000/svg";
    const SHORTEST_LABEL = 5;
    const SEARCH_WIDTH = 200;
    const RESET_WIDTH = 100;

    /**
     * @typedef {object} Box
     * @property {Element} group
     * @property {number} start In the metric's unit, as is the width.
     * @property {number} width
     * @property {number} level
     * @property {string} name
     * @property {string} figure
     * @property {string} fullName With its module.
     */

    /** @type {(parent: ParentNode, selector: string) => Element} */
    const find = (parent, selector) => /** @type {Element} */ (parent.querySelector(selector));

    /** @type {(element: Element, attribute: string) => number[]} */
    const numbersOf = (element, attribute) =>
        (element.getAttribute(attribute) ?? "").split(" ").map(Number);

    const root = document.documentElement;
    const graph = find(document, "#boxes");
    const status = find(document, "#status");
    const [margin, graphWidth, padding, characterWidth] = numbersOf(graph, "data-frame");

    /** @type {Box[]} Each is followed by those that it calls. */
    const boxes = Array.from(graph.children, (group) => {
        const [start, width, level] = numbersOf(group, "data-box");
        const name = group.getAttribute("data-name") ?? "";
        const figure = group.getAttribute("data-figure") ?? "";
        const fullName = (find(group, "title").textContent ?? "").split("\n")[0];
        return { group, start, width, level, name, figure, fullName };
    });
    if (!boxes.length) return;

    const hint = `${status.textContent} Click a box to zoom.`;
    const input = /** @type {HTMLInputElement} */ (
        document.createElementNS("http://www.w3.org/1999/xhtml", "input")
    );

    const reset = document.createElementNS("http://www.w3.org/1999/xhtml", "button");

    /** @type {(text: Element, box: Box, width: number) => void} */
    function setLabel(text, box, width) {
        const columns = Math.floor((width - 2 * padding) / characterWidth);
        const characters = Array.from(box.name);
        if (characters.length <= columns) text.textContent = box.name;
        else if (columns < SHORTEST_LABEL) text.textContent = "";
        else text.textContent = `${characters.slice(0, columns - 1).join("")}\u2026`;
        if (!box.figure || characters.length + 2 + box.figure.length > columns) return;
        const figure = text.appendChild(document.createElementNS(SVG, "tspan"));
        figure.setAttribute("fill-opacity", ".72");
        figure.textContent = `  ${box.figure}`;
    }

    /** @type {(box: Box, x: number, width: number) => void} */
    function place(box, x, width) {
        const rect = find(box.group, "rect");
        const text = find(box.group, "text");
        rect.setAttribute("x", String(x));
        rect.setAttribute("width", String(width - Math.min(1, width / 4)));
        text.setAttribute("x", String(x + padding));
        setLabel(text, box, width);
    }

    /** @type {(focus: Box) => void} */
    function zoom(focus) {
        const scale = graphWidth / focus.width;
        reset.hidden = focus === boxes[0];
        for (const box of boxes) {
            const overlaps =
                box.start < focus.start + focus.width && focus.start < box.start + box.width;
            const isCaller = box.level < focus.level;
            box.group.setAttribute("display", overlaps ? "inline" : "none");
            box.group.classList.toggle("caller", isCaller);
            if (overlaps && isCaller) place(box, margin, graphWidth);
            else if (overlaps)
                place(box, margin + (box.start - focus.start) * scale, box.width * scale);
        }
    }

    /**
     * Names are full of brackets and stars, so a query is first of all plain text.
     * @type {(query: string) => (name: string) => boolean}
     */
    function matcher(query) {
        /** @type {(name: string) => boolean} */
        const asText = (name) => name.toLowerCase().includes(query.toLowerCase());
        if (boxes.some((box) => asText(box.fullName))) return asText;
        try {
            const pattern = new RegExp(query, "i");
            return (name) => pattern.test(name);
        } catch {
            return asText;
        }
    }

    function search() {
        const query = input.value;
        const matches = matcher(query);
        let covered = 0;
        let coveredTo = 0;
        for (const box of boxes) {
            const found = query !== "" && box.level > 0 && matches(box.fullName);
            box.group.classList.toggle("found", found);
            if (found && box.start >= coveredTo) {
                covered += box.width;
                coveredTo = box.start + box.width;
            }
        }
        root.classList.toggle("searching", query !== "");
        const share = ((100 * covered) / boxes[0].width).toFixed(1);
        status.textContent = query ? `Matched: ${share}% of the whole width.` : hint;
    }

    /** @type {(control: HTMLElement, x: number, width: number) => void} */
    function addControl(control, x, width) {
        const holder = root.appendChild(document.createElementNS(SVG, "foreignObject"));
        for (const [name, value] of Object.entries({ x, y: 8, width, height: 30 }))
            holder.setAttribute(name, String(value));
        holder.appendChild(control);
    }

    function addControls() {
        const x = margin + graphWidth - SEARCH_WIDTH;
        input.placeholder = "Search: text or regex (/)";
        input.setAttribute("aria-label", "Search");
        input.addEventListener("input", search);
        addControl(input, x, SEARCH_WIDTH);
        reset.textContent = "Reset zoom";
        reset.title = "Esc does so too";
        reset.hidden = true;
        reset.addEventListener("click", () => zoom(boxes[0]));
        addControl(reset, x - RESET_WIDTH - 8, RESET_WIDTH);
    }

    /** @type {(event: KeyboardEvent) => void} */
    function takeKey(event) {
        if (event.key === "/" && document.activeElement !== input) {
            event.preventDefault();
            input.focus();
        } else if (event.key === "Escape") {
            input.value = "";
            search();
            zoom(boxes[0]);
        }
    }

    for (const box of boxes) box.group.addEventListener("click", () => zoom(box));
    document.addEventListener("keydown", takeKey);
    addControls();
    root.classList.add("live");
    root.setAttribute("style", "width: 100%; height: auto; max-width: 1800px; margin: auto");
    status.textContent = hint;
})();
