// Reads text as people type it. What cannot be understood is thrown, as a sentence.

export const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

const HAS_SCHEME = /^[a-z][a-z\d+.-]*:\/\//i;
const BARE_HOST = /^([\p{L}\d-]+\.)+\p{L}[\p{L}\d-]+(:\d+)?([/?]|$)/u;
const LOCAL_HOST = /^(localhost|\d+(\.\d+){3})(:\d+)?([/?]|$)/;

function address(text) {
  if (LOCAL_HOST.test(text)) return `http://${text}`;
  return BARE_HOST.test(text) ? `https://${text}` : text;
}

export function addresses(text) {
  return lines(text).flatMap((line) => {
    const parts = line.split(/[,;]?\s+|[,;](?=https?:\/\/)/).map(address);
    if (parts.length === 1 || parts.every((part) => HAS_SCHEME.test(part))) return parts;
    throw new Error(`“${line}” has a space. Give each address a line, and write a space within one as %20.`);
  });
}

// A comma may be the decimal mark. In a whole number, any usual mark may part the thousands.
export function numberIn(text, { min, max, isWhole }) {
  const digits = isWhole ? text.replace(/[,.'\s](?=\d{3}(\D|$))/g, "") : text.replace(",", ".");
  const isNumber = (isWhole ? /^\d+$/ : /^\d*\.?\d+$/).test(digits);
  if (isNumber && Number(digits) >= min && Number(digits) <= max) return Number(digits);
  throw new Error(`Give ${isWhole ? "a whole number" : "a number"} from ${min} to ${max.toLocaleString("en")}.`);
}

// Lines of "name = value", as pairs. `what` is the word for the value.
export function pairs(text, what) {
  return lines(text).map((line) => {
    const [, name, value] = line.match(/^([^=]*[^=\s])\s*=\s*(.+)$/) ?? [];
    if (!name) throw new Error(`Write “${line}” as a name, = and ${what}.`);
    return [name, value];
  });
}
