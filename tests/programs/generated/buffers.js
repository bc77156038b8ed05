function makeBuffer(size) {
    return Buffer.allocUnsafeSlow(size);
}

function fillCache(cache) {
    for (let i = 0; i < 3000; i++) cache.push(makeBuffer(7001));
}

globalThis.cache = [];
fillCache(globalThis.cache);
