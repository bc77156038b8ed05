/** Where snapshots come from: the file itself, or the server. */

const RETRY_MS = 1000;

/** @typedef {{state: "connected" | "lost" | "file", reason?: string}} Link */
/** `gone` says that the chosen process has no page.
 * @typedef {{update(part: Partial<Snapshot>): void, link(link: Link): void, gone(): void}} Listener */

/** @param {string} base64 @returns {Promise<Snapshot>} */
function unpack(base64) {
    const text = atob(base64);
    const packed = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
    const json = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Response(json).json();
}

/** With the page's token. @param {string} path */
const urlOf = (path) => new URL(`${path}${location.search}`, location.href);

/** A browser does not tell a page why its socket was refused, so this asks in the plain way. */
async function whyRefused() {
    const response = await fetch(urlOf("live")).catch(() => undefined);
    return response && [403, 503].includes(response.status) ? response.text() : undefined;
}

/** A page that nobody sees hangs up, which spares the reader its snapshots.
 * @param {Pick<Listener, "update" | "link">} listener */
function follow(listener) {
    if (document.hidden) {
        document.addEventListener("visibilitychange", () => follow(listener), { once: true });
        return;
    }
    const url = urlOf("live");
    url.protocol = url.protocol.replace("http", "ws");
    const socket = new WebSocket(url);
    let wasOpen = false;
    const hangUp = () => {
        socket.onclose = socket.onmessage = null;
        socket.close();
        follow(listener);
    };
    document.addEventListener("visibilitychange", hangUp, { once: true });
    socket.onopen = () => {
        wasOpen = true;
        listener.link({ state: "connected" });
    };
    socket.onmessage = (message) => listener.update(JSON.parse(message.data));
    socket.onclose = async () => {
        document.removeEventListener("visibilitychange", hangUp);
        listener.link({ state: "lost", reason: wasOpen ? undefined : await whyRefused() });
        setTimeout(() => follow(listener), RETRY_MS);
    };
}

/** Each gives null for a process that has no page, and undefined if it cannot tell just now.
 * @typedef {(key: string) => Promise<Snapshot | null | undefined>} Loader */

/** @type {Loader} */
async function loadFromFile(key) {
    const packed = document.getElementById(`snapshot-${key}`)?.textContent;
    return packed ? unpack(packed) : null;
}

/** @type {Loader} */
async function loadFromServer(key) {
    const url = urlOf("snapshot");
    url.searchParams.set("process", key);
    const response = await fetch(url).catch(() => undefined);
    if (response?.status === 404) return null;
    return response?.ok ? response.json().catch(() => undefined) : undefined;
}

/** Returns a function that chooses the process to be told of, by its key; "" is the whole. A
 * process's snapshot is loaded anew whenever one of the whole arrives.
 * @param {Listener} listener @param {string} chosen */
export function connect(listener, chosen) {
    const embedded = document.getElementById("snapshot")?.textContent;
    const load = embedded ? loadFromFile : loadFromServer;
    /** @type {Partial<Snapshot>} */
    let whole = {};
    let [isLoading, isStale] = [false, false];

    async function refresh() {
        if (!chosen) return listener.update(whole);
        isStale = isLoading;
        if (isLoading) return;
        isLoading = true;
        const key = chosen;
        const snapshot = await load(key);
        isLoading = false;
        if (key === chosen && snapshot) listener.update(snapshot);
        else if (key === chosen && snapshot === null) listener.gone();
        if (isStale) refresh();
        else if (snapshot === undefined) setTimeout(refresh, RETRY_MS);
    }

    /** @param {Partial<Snapshot>} part */
    function update(part) {
        if (part.slices) {
            whole = part;
            refresh();
        } else if (!chosen) {
            listener.update(part);
        }
    }

    if (embedded) {
        listener.link({ state: "file" });
        unpack(embedded).then(update);
    } else {
        follow({ update, link: listener.link });
    }
    return (/** @type {string} */ key) => {
        if (key === chosen) return;
        chosen = key;
        refresh();
    };
}
