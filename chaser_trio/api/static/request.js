// Turns the form's controls into a request, and a request back into the controls or into words.

import { $, capital } from "./dom.js";
import { addresses, lines, numberIn, pairs } from "./typed.js";

const form = $("form");
const { elements } = form;
const EXTRACTS = { products: "Products", articles: "Articles", records: "A list" };
const CHOICES = ["kind", "often", "weekday"];
const SHOWN_ELSEWHERE = ["schedule", "timezone", "notify"];

let collected = []; // the fields of the job that is being edited

export const controls = [...elements].filter(({ name }) => name && !CHOICES.includes(name));

const labelOf = (name) => elements[name]?.labels?.[0].textContent.trim() ?? capital(name.replaceAll("_", " "));
const pairLines = (object) => Object.entries(object).map((pair) => pair.join(" = "));

// A request in the form's words, as pairs of a label and a text.
export function described(request) {
  const text = (value) => {
    if (typeof value === "object") return (Array.isArray(value) ? value : pairLines(value)).join(", ");
    return value === true ? "yes" : `${value}`;
  };
  const inOrder = { urls: undefined, extract: undefined, ...Object.fromEntries(controls.map(({ name }) => [name])), ...request };
  return Object.entries(inOrder)
    .filter(([name, value]) => value !== undefined && !SHOWN_ELSEWHERE.includes(name))
    .map(([name, value]) => (name === "extract" ? ["Collects", EXTRACTS[value]] : [labelOf(name), text(value)]));
}

function columns(named) {
  const { markdown, sections } = elements;
  const given = ["url", ...(markdown.checked || sections.checked ? ["markdown"] : []), ...(sections.checked ? ["headings"] : [])];
  const names = new Set();
  for (const [name] of named) {
    const column = name.replace(/\[\]$/, "");
    if (given.includes(column)) throw new Error(`Each item has its “${column}” already. Choose another name.`);
    if (names.has(column)) throw new Error(`Two fields are named “${column}”.`);
    names.add(column);
  }
  return Object.fromEntries(named);
}

export function addExample(name = "") {
  const row = $("example").content.firstElementChild.cloneNode(true);
  const [nameInput, valueInput] = row.children;
  nameInput.value = name;
  (nameInput.oninput = () => (valueInput.ariaLabel = `Value of ${nameInput.value}`))();
  $("examples").append(row);
  return nameInput;
}

function examples() {
  const rows = [...$("examples").children].map((row) => [...row.children].map((input) => input.value.trim()));
  const given = rows.filter(([, value]) => value);
  for (const [name, value] of rows) {
    if (!value && collected.includes(name)) throw new Error(`Type a value of “${name}” too, or clear its name to stop collecting it.`);
  }
  if (!given.length) throw new Error("Type a value that the page shows.");
  for (const [name, value] of given) if (!name) throw new Error(`Give “${value}” a name.`);
  return columns(given);
}

// What the control adds to the request, if anything. Throws what is wrong with it.
function valueOf(control) {
  const { name, dataset } = control;
  if (name === "examples") return examples();
  if (control.type === "checkbox") {
    return control.checked === control.defaultChecked ? undefined : (control.getAttribute("value") ?? control.checked);
  }
  const text = control.value.trim();
  if (control.required && !text) throw new Error("This is needed.");
  if (!text) return undefined;
  if (dataset.max) return numberIn(text, { min: Number(dataset.min), max: Number(dataset.max), isWhole: control.inputMode === "numeric" });
  if (name === "urls") return addresses(text);
  if (name === "fields") return columns(pairs(text, "a CSS selector"));
  if (name === "arguments") return Object.fromEntries(pairs(text, "a value"));
  if (name === "changes" && text.includes(",")) return text.split(",").map((part) => part.trim()).filter(Boolean);
  return control.type === "textarea" ? lines(text) : text;
}

// The request that the controls on show make. `onError` gets each that is wrong, and why.
export function readRequest(onError) {
  const values = {};
  for (const control of controls.filter((each) => !each.matches(":disabled"))) {
    try {
      values[control.name] = valueOf(control);
    } catch (error) {
      onError(control, error.message);
    }
  }
  const { time = "", ...request } = values;
  const { kind, often, weekday } = elements;
  const [hour, minute] = time.split(":").map(Number);
  const crons = { hour: "0 * * * *", day: `${minute} ${hour} * * *`, week: `${minute} ${hour} * * ${weekday.value}` };
  return { ...request, schedule: crons[often.value] ?? request.schedule, extract: kind.value in EXTRACTS ? kind.value : undefined };
}

function writeSchedule(cron) {
  const [, minute, hour, day] = cron.match(/^(\d\d?) (\d\d?) \* \* ([0-6*])$/) ?? [];
  elements.often.value = day ? (day === "*" ? "day" : "week") : cron === "0 * * * *" ? "hour" : "cron";
  if (day) elements.time.value = `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`;
  if (day && day !== "*") elements.weekday.value = day;
}

// Empties the form, and fills in a job's request if there is one.
export function writeRequest(request, serversZone) {
  form.reset();
  $("examples").replaceChildren();
  collected = Object.keys(request?.fields ?? {});
  for (const name of collected.length ? collected : ["title", "price"]) addExample(name);
  elements.timezone.value = request?.schedule ? serversZone : Intl.DateTimeFormat().resolvedOptions().timeZone;
  if (!request) return;
  elements.kind.value = request.trapper ? "trapper" : (request.extract ?? "pages");
  if (request.schedule) writeSchedule(request.schedule);
  for (const control of controls.filter(({ name }) => name in request)) {
    const value = request[control.name];
    if (control.type === "checkbox") control.checked = Boolean(value) && value !== "never";
    else if (typeof value !== "object") control.value = value;
    else control.value = (Array.isArray(value) ? value : pairLines(value)).join(control.type === "textarea" ? "\n" : ", ");
  }
}

// What PATCH needs to make one request of the other. All else stays, also what the form cannot show.
export function edits(before, after) {
  const names = Object.keys({ ...before, ...after }).filter((name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]));
  return Object.fromEntries(names.map((name) => [name, after[name] ?? null]));
}
