// usage: node perfetto-sql.js UI_FOLDER TRACE SQL...
//
// Loads a trace into the engine that comes with Perfetto's web UI, and prints a line of JSON for
// each query: its rows, each an array. The engine expects to be a web worker that is spoken to in
// protocol buffers, so this plays the browser.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const METHOD = { append: 1, finish: 2, query: 3 };
const RPC = { sequence: 1, method: 2, fatalError: 5, data: 101, query: 103 };
const REPLY = { append: 201, query: 203 };
const RESULT = { columns: 1, error: 2, batch: 3 };
const BATCH = { types: 1, integers: 2, reals: 3, strings: 5 };
const CELL = { integer: 2n, real: 3n, string: 4n };
const CHUNK_BYTES = 1 << 24;

/** @typedef {{bytes: Buffer, at: number}} Cursor */
/** @typedef {(method: number, argument?: Buffer) => Buffer[]} Engine */

/** @param {number} number */
function varint(number) {
    const bytes = [];
    for (; number > 127; number = Math.floor(number / 128)) {
        bytes.push((number % 128) + 128);
    }
    return Buffer.from([...bytes, number]);
}

/**
 * @param {number} field
 * @param {number | Buffer} value
 */
function encode(field, value) {
    if (typeof value === "number") {
        return Buffer.concat([varint(field * 8), varint(value)]);
    }
    return Buffer.concat([varint(field * 8 + 2), varint(value.length), value]);
}

/** @param {Cursor} cursor */
function takeVarint(cursor) {
    let number = 0n;
    for (let shift = 0n; ; shift += 7n) {
        const byte = cursor.bytes.readUInt8(cursor.at++);
        number |= BigInt(byte & 127) << shift;
        if (byte < 128) {
            return number;
        }
    }
}

/** @param {Buffer} bytes */
function unpack(bytes) {
    const numbers = [];
    for (const cursor = { bytes, at: 0 }; cursor.at < bytes.length;) {
        numbers.push(takeVarint(cursor));
    }
    return numbers;
}

/**
 * The values of a field that has a length. The engine's other fields are all varints.
 * @param {Buffer} bytes
 * @param {number} field
 */
function valuesOf(bytes, field) {
    const values = [];
    for (const cursor = { bytes, at: 0 }; cursor.at < bytes.length;) {
        const tag = Number(takeVarint(cursor));
        const number = Number(takeVarint(cursor));
        if (tag === field * 8 + 2) {
            values.push(bytes.subarray(cursor.at, cursor.at + number));
        }
        cursor.at += tag % 8 === 2 ? number : 0;
    }
    return values;
}

/**
 * @param {Buffer} bytes
 * @param {number} field
 */
function valueOf(bytes, field) {
    return Buffer.concat(valuesOf(bytes, field));
}

/** @param {Buffer} complaint */
function check(complaint) {
    if (complaint.length) {
        console.error(`perfetto-sql: ${complaint.toString()}`);
        process.exit(1);
    }
}

/**
 * @param {string} folder
 * @returns {Promise<Engine>}
 */
async function startEngine(folder) {
    class FileRequest {
        response = Buffer.alloc(0);
        /**
         * @param {string} _method
         * @param {string} name
         */
        open(_method, name) {
            this.response = fs.readFileSync(path.join(folder, name));
        }
        send() {}
    }
    const worker = Object.assign(globalThis, {
        self: globalThis,
        location: { href: "" },
        XMLHttpRequest: FileRequest,
        importScripts() {},
    });
    console.log = console.error;
    vm.runInThisContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"));
    await new Promise((resolve) => setTimeout(resolve));

    /** @type {Buffer[]} */
    const received = [];
    const port = {
        postMessage: (/** @type {Uint8Array} */ data) => received.push(Buffer.from(data)),
    };
    Reflect.get(worker, "onmessage")({ data: port });

    let sequence = 0;
    return (method, argument = Buffer.alloc(0)) => {
        const request = [encode(RPC.sequence, sequence++), encode(RPC.method, method), argument];
        Reflect.get(port, "onmessage")({ data: encode(1, Buffer.concat(request)) });
        const replies = valuesOf(Buffer.concat(received.splice(0)), 1);
        replies.forEach((reply) => check(valueOf(reply, RPC.fatalError)));
        return replies;
    };
}

/**
 * @param {Engine} engine
 * @param {Buffer} trace
 */
function load(engine, trace) {
    for (let at = 0; at < trace.length; at += CHUNK_BYTES) {
        const chunk = encode(RPC.data, trace.subarray(at, at + CHUNK_BYTES));
        for (const reply of engine(METHOD.append, chunk)) {
            check(valueOf(valueOf(reply, REPLY.append), RESULT.error));
        }
    }
    engine(METHOD.finish);
}

/**
 * Each as JSON, since a number would lose an integer's low bits.
 * @param {Buffer} batch
 */
function cellsOf(batch) {
    const integers = unpack(valueOf(batch, BATCH.integers)).values();
    const strings = valueOf(batch, BATCH.strings).toString().split("\0").values();
    const reals = valueOf(batch, BATCH.reals);
    let realsTaken = 0;
    return unpack(valueOf(batch, BATCH.types)).map((type) => {
        if (type === CELL.integer) {
            return String(BigInt.asIntN(64, integers.next().value ?? 0n));
        }
        if (type === CELL.real) {
            return JSON.stringify(reals.readDoubleLE(8 * realsTaken++));
        }
        return JSON.stringify(type === CELL.string ? strings.next().value : null);
    });
}

/**
 * @param {Engine} engine
 * @param {string} sql
 */
function query(engine, sql) {
    const replies = engine(METHOD.query, encode(RPC.query, encode(1, Buffer.from(sql))));
    const results = replies.map((reply) => valueOf(reply, REPLY.query));
    results.forEach((result) => check(valueOf(result, RESULT.error)));
    const columns = results.flatMap((result) => valuesOf(result, RESULT.columns)).length;
    const cells = results.flatMap((result) => valuesOf(result, RESULT.batch)).flatMap(cellsOf);
    const rows = [];
    for (let at = 0; at < cells.length; at += columns) {
        rows.push(`[${cells.slice(at, at + columns).join(",")}]`);
    }
    return `[${rows.join(",")}]`;
}

async function main() {
    const [folder = "", trace = "", ...queries] = process.argv.slice(2);
    const engine = await startEngine(folder);
    load(engine, fs.readFileSync(trace));
    for (const sql of queries) {
        process.stdout.write(`${query(engine, sql)}\n`);
    }
}

void main();
