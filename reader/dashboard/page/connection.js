/** Where snapshots come from: the file itself, or the server. */

const RETRY_MS = 1000;

/** @typedef {"connected" | "lost" | "file"} Link */
/** @typedef {{update(part: Partial<Snapshot>): void, link(link: Link): void}} Listener */

/** @param {string} base64 @returns {Promise<Snapshot>} */
function unpack(base64) {
    const text = atob(base64);
    const packed = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
    const json = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Response(json).json();
}

/** A page that nobody sees hangs up, which spares the reader its snapshots.
 * @param {Listener} listener */
function follow(listener) {
    if (document.hidden) {
        document.addEventListener("visibilitychange", () => follow(listener), { once: true });
        return;
    }
    const url = new URL(`live${location.search}`, location.href);
    url.protocol = url.protocol.replace("http", "ws");
    const socket = new WebSocket(url);
    const hangUp = () => {
        socket.onclose = socket.onmessage = null;
        socket.close();
        follow(listener);
    };
    document.addEventListener("visibilitychange", hangUp, { once: true });
    socket.onopen = () => listener.link("connected");
    socket.onmessage = (message) => listener.update(JSON.parse(message.data));
    socket.onclose = () => {
        document.removeEventListener("visibilitychange", hangUp);
        listener.link("lost");
        setTimeout(() => follow(listener), RETRY_MS);
    };
}

/** @param {Listener} listener */
export async function connect(listener) {
    const embedded = document.getElementById("snapshot")?.textContent;
    if (!embedded) {
        follow(listener);
        return;
    }
    listener.link("file");
    listener.update(await unpack(embedded));
}
