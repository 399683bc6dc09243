// The public API, as gRPC-Web.

import { decode, encode, readDescriptors } from "./codec.js";

const PACKAGE = "neurond.v1";
const HEADER_BYTES = 5;
const TRAILERS_FLAG = 128;
const TOKEN_KEY = "neurond-token";

export const CODE = { unknown: 2, notFound: 5, denied: 7, unavailable: 14, unauthenticated: 16 };

export class ApiError extends Error {
  /** @param {number} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error @param {...number} codes */
export const hasCode = (error, ...codes) => error instanceof ApiError && codes.includes(error.code);

/** @returns {never} */
function unreachable() {
  throw new ApiError(CODE.unavailable, "The server does not answer");
}

/** @param {string} path @param {RequestInit} [options] */
async function request(path, options) {
  const response = await fetch(path, options).catch(unreachable);
  if (response.ok) return response;
  throw new ApiError(CODE.unknown, (await response.text()) || `HTTP status ${response.status}`);
}

/** @param {string} path */
const download = async (path) => new Uint8Array(await (await request(path)).arrayBuffer());

/** Throws the error that headers or trailers hold, and tells whether they end the call.
 * @param {{get(name: string): string | null | undefined}} fields */
function endsCall(fields) {
  const status = fields.get("grpc-status");
  if (Number(status ?? 0) === 0) return Boolean(status);
  throw new ApiError(Number(status), decodeURIComponent(fields.get("grpc-message") ?? ""));
}

/** @param {Uint8Array} bytes */
function parseTrailers(bytes) {
  const lines = new TextDecoder().decode(bytes).matchAll(/^([^:\r\n]+): *(.*)$/gm);
  return new Map([...lines].map(([, name, value]) => [name.toLowerCase(), value]));
}

/** @param {ReadableStream<Uint8Array>} body */
async function* frames(body) {
  const reader = body.getReader();
  let pending = new Uint8Array();
  for (;;) {
    const { value } = await reader.read().catch(unreachable);
    if (!value) return;
    const joined = new Uint8Array(pending.length + value.length);
    joined.set(pending);
    joined.set(value, pending.length);
    pending = joined;
    while (pending.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + new DataView(pending.buffer, pending.byteOffset).getUint32(1);
      if (pending.length < end) break;
      yield { flags: pending[0], bytes: pending.subarray(HEADER_BYTES, end) };
      pending = pending.subarray(end);
    }
  }
}

export class Client {
  /** @type {ReturnType<typeof readDescriptors> | undefined} */
  #api;

  /** @param {() => void} askForToken */
  constructor(askForToken) {
    this.askForToken = askForToken;
  }

  get token() {
    return sessionStorage.getItem(TOKEN_KEY) ?? "";
  }

  set token(token) {
    sessionStorage.setItem(TOKEN_KEY, token);
  }

  async #describe() {
    this.#api ??= readDescriptors(await download("view/descriptor.bin"), PACKAGE);
    return this.#api;
  }

  /** @param {string} name @returns {Promise<import("./types.js").NetworkFile>} */
  async example(name) {
    const { schema } = await this.#describe();
    return decode(schema, `.${PACKAGE}.NetworkFile`, await download(`view/examples/${name}`));
  }

  /** @param {string} method @param {object} message @param {AbortSignal} [signal]
   * @returns {AsyncGenerator<any>} */
  async *stream(method, message, signal) {
    const { schema, methods } = await this.#describe();
    const { path, input, output } = methods[method];
    const payload = encode(schema, input, message);
    const body = new Uint8Array(HEADER_BYTES + payload.length);
    new DataView(body.buffer).setUint32(1, payload.length);
    body.set(payload, HEADER_BYTES);
    const token = this.token;
    const headers = new Headers({ "content-type": "application/grpc-web+proto" });
    if (token) headers.set("authorization", `Bearer ${token}`);
    try {
      const response = await request(path, { method: "POST", headers, body, signal });
      let hasEnded = endsCall(response.headers);
      for await (const { flags, bytes } of response.body ? frames(response.body) : []) {
        if (flags & TRAILERS_FLAG) hasEnded = endsCall(parseTrailers(bytes));
        else yield decode(schema, output, bytes);
      }
      if (!hasEnded) unreachable();
    } catch (error) {
      // A refusal of the previous token says nothing about one that has just been typed.
      if (hasCode(error, CODE.unauthenticated) && token === this.token) this.askForToken();
      throw error;
    }
  }

  /** Gives the call's only reply, or its last.
   * @param {string} method @param {object} [message] @returns {Promise<any>} */
  async call(method, message = {}) {
    let last;
    for await (const reply of this.stream(method, message)) last = reply;
    return last;
  }
}
