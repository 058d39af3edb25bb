// The dialog for one item: its values, and how they have changed.

import { difference } from "./difference.js";
import { $, asText, capital, cut, definitions, fill, make, sentence, when } from "./dom.js";
import { get } from "./server.js";
import { isAddress } from "./table.js";
import { trend } from "./trend.js";

const NAME_CHARACTERS = 120;

let turn = 0;

// What a person would call the item.
export function nameOf(item, key) {
  const known = (key ?? []).map((name) => asText(item[name])).filter(Boolean).join(" · ");
  const names = [!isAddress(known) && known, item.name, item.title, known, ...Object.values(item)];
  return cut(asText(names.find(Boolean) ?? "Item"), NAME_CHARACTERS);
}

// `previous` has the old values of the fields that are to be shown as changed.
export async function showItem(job, item, previous = {}) {
  const mine = ++turn;
  const value = (name) => (Object.hasOwn(previous, name) ? difference(previous[name], item[name]) : asText(item[name], 2) || "–");
  $("item-title").textContent = nameOf(item, job.key);
  fill($("item-fields"), definitions(Object.keys({ ...item, ...previous }).map((name) => [name, value(name)])));
  fill($("item-history"), []);
  $("item").showModal();
  if (!job.key?.length || job.pass_number === 1) return;
  const key = JSON.stringify(Object.fromEntries(job.key.map((name) => [name, item[name] ?? null])));
  const parts = await get(`crawls/${job.id}/history?${new URLSearchParams({ item: key })}`).then(
    ({ values }) => past(values, job.shown_ended),
    (error) => [make("p", { className: "error" }, `Its history cannot be read. ${sentence(error.message)}`)],
  );
  if (mine === turn) fill($("item-history"), parts);
}

const dated = (time, what) => make("li", {}, make("small", {}, capital(when(time))), make("span", {}, what));
const section = (title, ...parts) => make("section", {}, make("h3", {}, title), ...parts);

function past(entries, until) {
  if (!entries.length) return [];
  const names = [...new Set(entries.flatMap(({ item }) => Object.keys(item)))];
  const visits = entries.filter(({ change }) => change === "new" || change === "gone");
  const lines = visits.map(({ time, change }) => dated(time, change === "new" ? "Appeared" : "Gone")).reverse();
  const sections = [
    ...names.flatMap((name) => fieldOverTime(name, entries, entries.at(-1).change === "gone" ? entries.at(-1).time : until)),
    ...(lines.length ? [section("On the site", make("ul", {}, ...lines))] : []),
  ];
  return sections.length ? sections : [make("small", {}, `It has not changed since ${when(entries[0].time)}.`)];
}

function fieldOverTime(name, entries, until) {
  const all = entries.map(({ time, item }) => ({ time, text: asText(item[name]) }));
  const steps = all.filter(({ text }, index) => text !== all[index - 1]?.text);
  if (steps.length < 2) return [];
  const lines = steps.map(({ time, text }, index) =>
    dated(time, index ? difference(steps[index - 1].text, text, { brief: true }) : cut(text, NAME_CHARACTERS) || "nothing"),
  );
  return [section(`${name} over time`, ...trend(name, steps, until), make("ul", {}, ...lines.reverse()))];
}
