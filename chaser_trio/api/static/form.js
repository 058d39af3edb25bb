// The dialog that starts a job or edits one, with its preview and its errors.

import { $, fill, make, once, say, sentence, write } from "./dom.js";
import { addExample, controls, edits, readRequest, writeRequest } from "./request.js";
import { report, send } from "./server.js";
import { preview } from "./table.js";

const form = $("form");
const { elements } = form;
const SCHEDULING = ["often", "weekday", "time", "schedule", "timezone", "notify"]; // they have no bearing on the rows
const SHOWN_URLS = 10; // of a job's, by the server

let edited = null; // the job that is being edited, and what the form made of it at first
let isDraft = false; // the form holds a new crawl that was closed before its start
let tried = null; // the last preview, with the request that it was for
let opening = 0; // counts them, so that a late answer does not reach the next

function mark(control, message) {
  control.ariaInvalid = message ? "true" : null;
  say($(`${control.name}-error`), message);
  if (message) control.closest("details")?.setAttribute("open", "");
}

function markRefusal(error) {
  const controlOf = ({ loc }) => controls.find((each) => each.name === loc[1] && !each.matches(":disabled"));
  const known = (error.fields ?? []).filter(controlOf);
  for (const field of known.reverse()) {
    const text = sentence(field.msg.replace(/^(Input|String|List|Dictionary) should/, "this must").replace(" after validation", ""));
    mark(controlOf(field), typeof field.loc[2] === "string" ? `${field.loc[2]}: ${text}` : text);
  }
  if (!known.length) report($("refusal"), error);
}

function clearErrors() {
  for (const control of controls) mark(control, "");
  say($("refusal"), "");
}

// Gives `action` the request, or else leads to what is wrong with it.
function withRequest(action) {
  const firstError = () => form.querySelector("[aria-invalid]");
  return once(form, async () => {
    const mine = opening;
    clearErrors();
    const request = readRequest(mark);
    if (!firstError()) await action(request, () => mine === opening).catch((error) => mine === opening && markRefusal(error));
    (firstError()?.querySelector("input + input") ?? firstError())?.focus();
  });
}

const asPreviewed = (request) => JSON.stringify(Object.entries(request).filter(([name]) => !SCHEDULING.includes(name)));

async function tryOut(request) {
  const asked = asPreviewed(request);
  const isCurrent = () => asked === asPreviewed(readRequest(() => {}));
  fill($("preview"), [make("p", {}, "Reading the site…")]);
  const [path, body] = edited ? [`crawls/${edited.id}/preview`, edits(edited.before, request)] : ["preview", request];
  const answer = await send("POST", path, body).finally(() => fill($("preview"), []));
  tried = { asked, answer };
  if (isCurrent()) fill($("preview"), preview(answer));
  $("preview").scrollIntoView({ block: "nearest" });
  return answer;
}

// A job keeps the selectors that were learnt from the examples, and not the examples.
async function withSelectors(request) {
  if (!request.examples) return request;
  const { fields, each } = tried?.asked === asPreviewed(request) ? tried.answer : await tryOut(request);
  return { ...request, examples: undefined, fields, each: each ?? undefined };
}

async function save(typed, isOpen, onSave) {
  const request = await withSelectors(typed);
  if (!isOpen() || !$("dialog").open) return;
  const runsAgain = edited?.isSuspect; // or the mend that this edit replaces would stay on offer
  const job = await (edited ? send("PATCH", `crawls/${edited.id}`, edits(edited.before, request)) : send("POST", "crawls", request));
  if (runsAgain) await send("POST", `crawls/${job.id}/rerun`);
  if (isOpen()) {
    isDraft = false;
    $("dialog").close();
  }
  onSave(job);
}

function showChoices() {
  for (const part of form.querySelectorAll("[data-when]")) {
    const [name, ...values] = part.dataset.when.split(" ");
    part.hidden = part.disabled = !values.includes(elements[name].value);
  }
  const isSet = (control) => (control.type === "checkbox" ? control.checked : control.value.trim());
  const folded = controls.filter((control) => control.closest("details") && !control.matches(":disabled") && isSet(control));
  say($("options-set"), folded.map((control) => control.labels[0].textContent).join(" · "));
}

// An error goes when its control is changed, or another that could mend it.
function onInput({ target }) {
  const { name } = target.closest("[name]");
  if (name === "render") elements.scroll.checked = target.checked;
  showChoices();
  for (const control of controls) {
    const menders = [control.name, ...(control.dataset.with?.split(" ") ?? [])];
    if (menders.includes(name) || control.matches(":disabled") || (name === "kind" && control.name === "changes")) mark(control, "");
  }
  say($("refusal"), "");
  if (!SCHEDULING.includes(name)) fill($("preview"), []);
}

// Opens the form for a new crawl or, with `job`, to edit that.
export function openForm({ timezone, destinations }, job) {
  if (job || !isDraft) {
    opening += 1;
    writeRequest(job?.request, timezone);
    form.querySelector("details").open = false;
    fill($("preview"), []);
    tried = null;
  }
  isDraft = !job;
  clearErrors();
  showChoices();
  edited = job && { id: job.id, isSuspect: job.suspect, before: readRequest(() => {}) };
  const mayHaveMore = job?.request.urls?.length === SHOWN_URLS;
  write($("urls-hint"), mayHaveMore ? `At most ${SHOWN_URLS} are shown. If you change them, they replace all.` : elements.urls.dataset.hint);
  const names = destinations.map(({ name }) => name).join(", ");
  write($("notify-hint"), names ? `They go to ${names}.` : "Whoever runs this server has named no destination yet, so changes show only on this page.");
  write($("dialog-title"), job ? `Edit ${job.name}` : "New crawl");
  write($("submit"), job?.suspect ? "Save and run again" : job ? "Save" : "Start");
  $("dialog").showModal();
  $("dialog").scrollTo(0, 0);
}

export function setUpForm(onSave) {
  for (const control of controls) {
    const [hint, error] = [`${control.name}-hint`, `${control.name}-error`];
    const message = make("p", { id: error, className: "error", role: "alert", hidden: true });
    (control.labels?.[0] ?? control.firstElementChild).after(make("div", {}, make("small", { id: hint }, control.dataset.hint ?? ""), message));
    control.setAttribute("aria-describedby", `${error} ${hint}`);
  }
  $("zones").append(...Intl.supportedValuesOf("timeZone").map((zone) => new Option(zone)));
  form.oninput = onInput;
  form.onsubmit = (event) => {
    event.preventDefault();
    withRequest((request, isOpen) => save(request, isOpen, onSave));
  };
  $("try").onclick = () => withRequest(tryOut);
  $("add-example").onclick = () => addExample().focus();
  $("close").onclick = () => $("dialog").close();
}
