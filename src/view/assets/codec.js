// Protobuf's binary format, for any message that a FileDescriptorSet describes.
// Fields have camelCase names, 64-bit integers are numbers, and a map is a list of its entries.

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {number} type
 * @property {boolean} repeated
 * @property {boolean} hasPresence Whether it is undefined, rather than zero, when it is not sent.
 * @property {string} typeName
 * @typedef {Map<string, Map<number, Field>>} Schema The fields of each message, by number.
 * @typedef {{path: string, input: string, output: string}} Method
 */

const TYPE = { double: 1, float: 2, int32: 5, bool: 8, string: 9, message: 11, bytes: 12 };
const WIRE = { varint: 0, eightBytes: 1, delimited: 2, fourBytes: 5 };
const LABEL_REPEATED = 3;
const utf8 = { decoder: new TextDecoder("utf-8", { ignoreBOM: true }), encoder: new TextEncoder() };

/** @param {number} type */
function wireOf(type) {
  if (type === TYPE.double) return WIRE.eightBytes;
  if (type === TYPE.float) return WIRE.fourBytes;
  const isDelimited = type === TYPE.string || type === TYPE.message || type === TYPE.bytes;
  return isDelimited ? WIRE.delimited : WIRE.varint;
}

class Reader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.at = 0;
  }

  varint() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.view.getUint8(this.at++);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  /** Moves past some bytes, and gives their position. @param {number} length */
  take(length) {
    this.at += length;
    return this.at - length;
  }

  /** @param {number} wire */
  skip(wire) {
    if (wire === WIRE.varint) this.varint();
    else if (wire === WIRE.delimited) this.take(this.varint());
    else this.take(wire === WIRE.eightBytes ? 8 : 4);
  }

  /** @param {Schema} schema @param {Field} field */
  value(schema, { type, typeName }) {
    if (type === TYPE.double) return this.view.getFloat64(this.take(8), true);
    if (type === TYPE.float) return this.view.getFloat32(this.take(4), true);
    const number = this.varint();
    if (type === TYPE.bool) return number !== 0;
    if (wireOf(type) === WIRE.varint) return number;
    if (type === TYPE.message) return this.message(schema, typeName, this.at + number);
    const bytes = this.bytes.subarray(this.take(number), this.at);
    return type === TYPE.string ? utf8.decoder.decode(bytes) : bytes;
  }

  /** @param {Schema} schema @param {string} typeName @param {number} end @returns {any} */
  message(schema, typeName, end) {
    const fields = fieldsOf(schema, typeName);
    /** @type {Record<string, any>} */
    const message = {};
    for (const field of fields.values()) message[field.name] = absentValue(field);
    while (this.at < end) {
      const tag = this.varint();
      const field = fields.get(tag >>> 3);
      if (!field) this.skip(tag & 7);
      else if (!field.repeated) message[field.name] = this.value(schema, field);
      else if ((tag & 7) === wireOf(field.type))
        message[field.name].push(this.value(schema, field));
      else {
        const packedEnd = this.varint() + this.at;
        while (this.at < packedEnd) message[field.name].push(this.value(schema, field));
      }
    }
    return message;
  }
}

/** @param {Field} field */
function absentValue({ repeated, hasPresence, type }) {
  if (repeated) return [];
  if (hasPresence || type === TYPE.message || type === TYPE.bytes) return undefined;
  if (type === TYPE.string) return "";
  return type === TYPE.bool ? false : 0;
}

/** @param {Schema} schema @param {string} typeName */
function fieldsOf(schema, typeName) {
  const fields = schema.get(typeName);
  if (!fields) throw new Error(`the API has no message ${typeName}`);
  return fields;
}

/** @param {Schema} schema @param {string} typeName @param {Uint8Array} bytes */
export function decode(schema, typeName, bytes) {
  return new Reader(bytes).message(schema, typeName, bytes.length);
}

/** @param {number} value */
function varint(value) {
  const bytes = [];
  let rest = value;
  for (; rest >= 128; rest = Math.floor(rest / 128)) bytes.push((rest % 128) + 128);
  return [...bytes, rest];
}

/** @param {Schema} schema @param {Field} field @param {any} value @returns {Iterable<number>} */
function encodeValue(schema, { type, typeName }, value) {
  if (type === TYPE.double || type === TYPE.float) {
    const view = new DataView(new ArrayBuffer(type === TYPE.double ? 8 : 4));
    view[type === TYPE.double ? "setFloat64" : "setFloat32"](0, value, true);
    return new Uint8Array(view.buffer);
  }
  if (wireOf(type) === WIRE.varint) return varint(Number(value));
  let bytes = value;
  if (type === TYPE.string) bytes = utf8.encoder.encode(value);
  if (type === TYPE.message) bytes = encode(schema, typeName, value);
  return [...varint(bytes.length), ...bytes];
}

/** @param {Schema} schema @param {string} typeName @param {Record<string, any>} message */
export function encode(schema, typeName, message) {
  const bytes = [];
  for (const [number, field] of fieldsOf(schema, typeName)) {
    const given = message[field.name];
    if (given === undefined) continue;
    for (const value of field.repeated ? given : [given]) {
      bytes.push(...varint(number * 8 + wireOf(field.type)));
      for (const byte of encodeValue(schema, field, value)) bytes.push(byte);
    }
  }
  return Uint8Array.from(bytes);
}

/** @param {number} type @returns {(number: number, name: string, of?: string) => [number, Field]} */
const descriptorField =
  (type) =>
  (number, name, typeName = "") => [
    number,
    { name, type, typeName, repeated: type === TYPE.message, hasPresence: type === TYPE.int32 },
  ];
const [text, integer, list] = [TYPE.string, TYPE.int32, TYPE.message].map(descriptorField);

/** As much of descriptor.proto as it takes to read the API's own description. */
const DESCRIPTOR_SCHEMA = new Map(
  Object.entries({
    Set: [list(1, "files", "File")],
    File: [text(2, "package"), list(4, "messages", "Message"), list(6, "services", "Service")],
    Message: [text(1, "name"), list(2, "fields", "Field"), list(3, "messages", "Message")],
    Field: [
      text(1, "name"),
      integer(3, "number"),
      integer(4, "label"),
      integer(5, "type"),
      text(6, "typeName"),
      integer(9, "oneof"),
    ],
    Service: [text(1, "name"), list(2, "methods", "Method")],
    Method: [text(1, "name"), text(2, "input"), text(3, "output")],
  }).map(([name, fields]) => [name, new Map(fields)]),
);

/** @param {Schema} schema @param {string} scope @param {any[]} messages */
function addMessages(schema, scope, messages) {
  for (const message of messages) {
    /** @type {Map<number, Field>} */
    const fields = new Map();
    for (const { name, number, label, type, typeName, oneof } of message.fields) {
      fields.set(number, {
        name: String(name).replace(/_(.)/g, (_, letter) => letter.toUpperCase()),
        type,
        typeName,
        repeated: label === LABEL_REPEATED,
        hasPresence: oneof !== undefined,
      });
    }
    schema.set(`${scope}.${message.name}`, fields);
    addMessages(schema, `${scope}.${message.name}`, message.messages);
  }
}

/** The messages of a FileDescriptorSet, and one package's methods by their bare names.
 * @param {Uint8Array} bytes @param {string} apiPackage */
export function readDescriptors(bytes, apiPackage) {
  /** @type {Schema} */
  const schema = new Map();
  /** @type {Record<string, Method>} */
  const methods = {};
  for (const file of decode(DESCRIPTOR_SCHEMA, "Set", bytes).files) {
    addMessages(schema, `.${file.package}`, file.messages);
    for (const service of file.package === apiPackage ? file.services : []) {
      for (const { name, input, output } of service.methods) {
        methods[name] = { path: `${apiPackage}.${service.name}/${name}`, input, output };
      }
    }
  }
  return { schema, methods };
}
