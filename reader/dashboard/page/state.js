/** What the user has chosen. It lives in the URL's fragment, so a link shows the same view. */

const defaults = {
    tab: "sites",
    process: "", // its key
    metric: "",
    from: "", // seconds since the start
    to: "",
    run: "", // the one that those two are times of
    search: "",
    zoom: "", // a frame's key
    open: "", // a site's key
    sort: "",
    rows: "",
    theme: "",
};

/** @typedef {typeof defaults} State */

export const state = { ...defaults };
const keys = /** @type {(keyof State)[]} */ (Object.keys(defaults));
let changed = () => {};

function readUrl() {
    const given = new URLSearchParams(location.hash.slice(1));
    for (const key of keys) state[key] = given.get(key) ?? defaults[key];
}

/** The choices that Back undoes. @type {(keyof State)[]} */
const STEPS = ["tab", "process", "metric", "from", "to", "zoom"];

/** With `amends`, the change is no step of its own for Back.
 * @param {Partial<State>} changes */
export function setState(changes, { amends = false } = {}) {
    const isStep = !amends && STEPS.some((key) => key in changes && changes[key] !== state[key]);
    Object.assign(state, changes);
    const chosen = keys.filter((key) => state[key] !== defaults[key]);
    const url = `#${new URLSearchParams(chosen.map((key) => [key, state[key]]))}`;
    history[isStep ? "pushState" : "replaceState"](null, "", url);
    changed();
}

/** @param {() => void} listener */
export function watchState(listener) {
    changed = listener;
    readUrl();
    addEventListener("hashchange", () => {
        readUrl();
        changed();
    });
}

/** A short name for `text` that stays the same from one snapshot to the next.
 * @param {string} text */
export function keyOf(text) {
    let [low, high] = [0x811c9dc5, 0x9e3779b9];
    for (let i = 0; i < text.length; i++) {
        low = Math.imul(low ^ text.charCodeAt(i), 0x01000193);
        high = Math.imul(high ^ (high >>> 15) ^ low, 0x85ebca6b);
    }
    return (low >>> 0).toString(36) + (high >>> 12).toString(36);
}
