// Items as a table, and a preview of them.

import { asText, count, cut, make, number, sentence } from "./dom.js";

const CELL_CHARACTERS = 200;
const PREVIEW_ROWS = 5;

export const isAddress = (value) => /^https?:\/\//.test(value);

// What people read comes before addresses and empty columns, since a phone shows only the first few.
function columns(items) {
  const rank = (name) => {
    const texts = items.map((item) => asText(item[name])).filter(Boolean);
    return texts.length ? Number(texts.every(isAddress)) : 2;
  };
  return [...new Set(items.flatMap(Object.keys))].sort((one, other) => rank(one) - rank(other));
}

// With `opener`, each row starts with what that gives for its index.
export function tableRows(items, opener) {
  if (!items.length) return [];
  const names = columns(items);
  const head = [...(opener ? ["#"] : []), ...names].map((name) => make("th", { scope: "col" }, name));
  const cells = (item, index) => [...(opener ? [opener(index)] : []), ...names.map((name) => cut(asText(item[name]), CELL_CHARACTERS))];
  const rows = items.map((item, index) => cells(item, index).map((cell) => make("td", {}, cell)));
  return [head, ...rows].map((row) => make("tr", {}, ...row));
}

export function knownBy(key) {
  if (!key) return "";
  return key.length ? `Known by ${key.join(" and ")}.` : "Known by all their values, so an edited one counts as gone and new.";
}

export const table = (items) => make("div", { className: "scroll" }, make("table", {}, ...tableRows(items.slice(0, PREVIEW_ROWS))));

export function preview({ rows, total, pages, key, notes }) {
  const found = `${total ? count(total, "row") : "No rows"} on ${pages > 1 ? `the first ${number(pages)} pages` : "the first page"}.`;
  const more = total > PREVIEW_ROWS ? `These are the first ${PREVIEW_ROWS}. ` : "";
  return [
    make("p", {}, make("strong", {}, found), " ", make("small", {}, total ? more + knownBy(key) : "")),
    ...(total ? [table(rows)] : []),
    ...notes.map((note) => make(total ? "small" : "p", {}, sentence(note))),
  ];
}
