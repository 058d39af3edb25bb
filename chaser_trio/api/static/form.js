// The dialog for a new crawl. Each control is named after its field in the request.

import { $, make, once, say, sentence } from "./dom.js";
import { send } from "./server.js";

const form = $("form");
const controls = [...form.elements].filter((control) => control.name && control.name !== "kind");

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
const labelOf = (name) => form.elements[name]?.labels[0].textContent.trim() ?? name.replaceAll("_", " ");

// A request in the form's words, as pairs of a label and a text.
export function described(request) {
  const text = (value) => {
    if (Array.isArray(value)) return value.join(", ");
    if (typeof value === "object") return Object.entries(value).map((pair) => pair.join(" = ")).join(", ");
    return value === true ? "yes" : `${value}`;
  };
  const pairs = Object.entries({ ...Object.fromEntries(controls.map(({ name }) => [name])), ...request }); // in the form's order
  return pairs.filter(([, value]) => value !== undefined).map(([name, value]) => [labelOf(name), text(value)]);
}

function fieldsFrom(text) {
  const { markdown, sections } = form.elements;
  const given = ["url", ...(markdown.checked || sections.checked ? ["markdown"] : []), ...(sections.checked ? ["headings"] : [])];
  const names = new Set();
  const field = (line) => {
    const [, name, css] = line.match(/^([^=]*[^=\s])\s*=\s*(.+)$/) ?? [];
    if (!name) throw new Error(`Write “${line}” as a name, = and a CSS selector.`);
    const column = name.replace(/\[\]$/, "");
    if (given.includes(column)) throw new Error(`Each item has its “${column}” already. Choose another name.`);
    if (names.has(column)) throw new Error(`Two fields are named “${column}”.`);
    names.add(column);
    return [name, css];
  };
  return Object.fromEntries(lines(text).map(field));
}

// What the control adds to the request, if anything. Throws what is wrong with it.
function valueOf(control) {
  const text = control.value.trim();
  if (control.type === "checkbox") return control.checked ? (control.getAttribute("value") ?? true) : undefined;
  if (control.required && !text) throw new Error("This is needed.");
  if (!control.validity.valid) {
    const kind = control.step === "any" ? "a number" : "a whole number";
    throw new Error(`Give ${kind} from ${control.min} to ${Number(control.max).toLocaleString("en")}.`);
  }
  if (!text) return undefined;
  if (control.type === "number") return Number(text);
  if (control.name === "fields") return fieldsFrom(text);
  if (control.name === "changes" && text.includes(",")) return text.split(",").map((name) => name.trim()).filter(Boolean);
  return control.type === "textarea" ? lines(text) : text;
}

function mark(control, message) {
  control.ariaInvalid = message ? "true" : null;
  say($(`${control.name}-error`), message);
  if (message) control.closest("details")?.setAttribute("open", "");
}

function markRefusal({ fields = [], message }) {
  const known = fields.filter(({ loc }) => controls.includes(form.elements[loc[1]]));
  for (const { loc: [, name, part], msg } of known.reverse()) {
    const text = sentence(msg.replace(/^(Input|String|List|Dictionary) should/, "this must").replace(" after validation", ""));
    mark(form.elements[name], typeof part === "string" ? `${part}: ${text}` : text);
  }
  if (!known.length) say($("refusal"), sentence(message));
}

function clearErrors() {
  for (const control of controls) mark(control, "");
  say($("refusal"), "");
}

async function submit(onStart) {
  clearErrors();
  const request = {};
  for (const control of controls.filter((each) => each.willValidate)) {
    try {
      request[control.name] = valueOf(control);
    } catch (error) {
      mark(control, error.message);
    }
  }
  const firstError = () => form.querySelector("[aria-invalid]");
  const job = !firstError() && (await send("POST", "crawls", request).catch(markRefusal));
  if (!job) return firstError()?.focus();
  $("dialog").close();
  onStart(job);
}

function showKind() {
  for (const group of form.querySelectorAll("[data-kind]")) {
    group.hidden = group.disabled = group.dataset.kind !== form.elements.kind.value;
  }
}

export function setUpForm(onStart) {
  for (const control of controls) {
    const [hint, error] = [`${control.name}-hint`, `${control.name}-error`];
    const message = make("p", { id: error, className: "error", role: "alert", hidden: true });
    control.labels[0].after(make("div", {}, make("small", { id: hint }, control.dataset.hint ?? ""), message));
    control.setAttribute("aria-describedby", `${error} ${hint}`);
  }
  form.oninput = ({ target }) => {
    if (target.type === "radio" || target.type === "checkbox") clearErrors(); // these bear on other fields
    else mark(target, "");
    say($("refusal"), "");
    showKind();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    once(form, () => submit(onStart));
  };
  $("new").onclick = () => {
    clearErrors();
    $("dialog").showModal();
  };
  $("close").onclick = () => $("dialog").close();
  showKind();
}
