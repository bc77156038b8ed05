/** Sizes, counts and times, spelt as the command line spells them. */

/** @param {number} value */
function threeDigits(value) {
    return value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
}

/** @param {number} value */
export function bytes(value) {
    const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let unit = 0;
    for (; value >= 1023.5 && unit < units.length - 1; unit++) value /= 1024;
    return `${unit ? threeDigits(value) : Math.round(value)} ${units[unit]}`;
}

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en-US", {
    notation: "compact",
    maximumSignificantDigits: 3,
});

/** @param {number} value */
export const count = (value) => grouped.format(value);

/** @param {number} value */
export const shortCount = (value) => compact.format(value);

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} ns */
export function duration(ns) {
    if (ns < 999.5) return `${Math.round(ns)} ns`;
    if (ns < 999.5e3) return `${threeDigits(ns / 1e3)} µs`;
    if (ns < 999.5e6) return `${threeDigits(ns / 1e6)} ms`;
    if (ns < 120e9) return `${threeDigits(ns / 1e9)} s`;
    const seconds = Math.round(ns / 1e9);
    if (seconds < 7200) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
    return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/** A time with enough digits to tell it from one `step` away.
 * @param {number} ns @param {number} step */
export function moment(ns, step) {
    const [unit, name] = ns >= 1e9 ? [1e9, "s"] : [1e6, "ms"];
    const decimals = Math.min(Math.max(Math.ceil(Math.log10(unit / step)), 0), 9);
    return `${(ns / unit).toFixed(decimals)} ${name}`;
}

/** For an axis: "2 MiB", not "2.00 MiB". @param {string} text */
export const trimmed = (text) => text.replace(/\.0+ |(\.\d*[1-9])0+ /, "$1 ");

/** @param {number} part @param {number} whole */
export function share(part, whole) {
    const percent = whole ? (100 * part) / whole : 0;
    if (part && percent < 1) return "<1%";
    return part < whole && percent > 99 ? ">99%" : `${Math.round(percent)}%`;
}

/** Marks a figure that is not exact. @param {Certainty} certainty @param {string} text */
export function hedged(certainty, text) {
    return { exact: text, estimated: `≈ ${text}`, at_least: `≥ ${text}`, unknown: "unknown" }[
        certainty
    ];
}

/** @param {Figure} figure @param {(value: number) => string} spell */
export function figure({ value, estimated }, spell) {
    return value === null ? "unknown" : hedged(estimated ? "estimated" : "exact", spell(value));
}

// A range's sums are only made here, so these two repeat what reader/model/estimate.c explains.
const DEVIATIONS = 3;
const WORST_SIZE_IN_INTERVALS = 1.5936;

/** As estimate_error(). @param {Amount} sum @param {Metric} metric @returns {Amount} */
export function errorOf({ bytes, blocks }, { sampleInterval }, leastSize = 1) {
    if (!sampleInterval || blocks <= 0 || bytes <= 0) return { bytes: 0, blocks: 0 };
    const othersOf = (/** @type {number} */ size) => -1 / Math.expm1(-size / sampleInterval) - 1;
    const mean = bytes / blocks;
    const least = Math.min(leastSize, mean);
    const worst = Math.max(least, Math.min(mean, WORST_SIZE_IN_INTERVALS * sampleInterval));
    const others = othersOf(least);
    const rounding = Math.min(others, 0.25) / (others + 1);
    return {
        bytes: Math.ceil(DEVIATIONS * worst * Math.sqrt(blocks * othersOf(worst))),
        blocks: Math.round(DEVIATIONS * Math.sqrt(blocks * (others + rounding))),
    };
}

/** Of all sites together, as estimate_largest_error(). @param {Amount} sum @param {Metric} metric */
export function errorOfTotal({ bytes }, { sampleInterval }) {
    const variance = (Math.max(bytes, 0) + sampleInterval) * sampleInterval;
    return Math.floor(DEVIATIONS * Math.sqrt(variance));
}

/** @param {Amount} value @param {Metric} metric */
export function amount(value, metric, error = errorOf(value, metric).bytes) {
    const margin = error ? ` ± ${bytes(error)}` : "";
    const text = `${bytes(value.bytes)}${margin} in ${counted(value.blocks, metric.noun)}`;
    return hedged(metric.certainty, text);
}

/** @param {Amount} sum of all sites @param {Metric} metric */
export function total(sum, metric) {
    return amount(sum, metric, errorOfTotal(sum, metric));
}

const LIFETIME_LIMITS = ["1 µs", "10 µs", "100 µs", "1 ms", "10 ms", "100 ms", "1 s", "10 s"];
export const LIFETIME_CLASSES = [...LIFETIME_LIMITS.map((limit) => `< ${limit}`), "≥ 10 s"];

/** The code of an entry that sums what is too small for one of its own. */
export const THE_REST = -2;

/** @param {Snapshot} snapshot @param {number} code */
export function functionName(snapshot, code) {
    const unnamed = snapshot.status.ledger ? "(other stacks)" : "(no stack)";
    return snapshot.codes[code]?.name ?? (code === THE_REST ? "(smaller ones)" : unnamed);
}

/** Leaves out namespaces, outermost first, while it has more than so many characters.
 * @param {string} name @param {number} room */
export function fitted(name, room) {
    while (name.length > room && /^\w+::./.test(name)) name = name.slice(name.indexOf("::") + 2);
    return name;
}

/** @param {Code | undefined} code */
export function place(code) {
    return code?.line ? `${code.file}:${code.line}` : (code?.module ?? "");
}
