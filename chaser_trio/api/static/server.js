// Talks to the server.

import { say, sentence } from "./dom.js";

const PATIENCE_MS = 4000;
const READING_MS = 3000; // the least time for which a message shows

export class Refusal extends Error {
  constructor(status, detail) {
    super(Array.isArray(detail) ? detail[0].msg : detail.replace(/^(id|status): /, ""));
    this.status = status;
    this.fields = Array.isArray(detail) ? detail : [];
  }
}

export class Silence extends Error {
  message = "The server does not answer.";
}

// Shows an error. One that only says that the server is away stays until `forgetOutage` finds it back.
export function report(element, error, lead = "") {
  say(element, lead + sentence(error.message));
  if (error instanceof Silence) element.dataset.outage = Date.now();
}

export function forgetOutage() {
  for (const element of document.querySelectorAll("[data-outage]")) {
    if (Date.now() - element.dataset.outage > READING_MS) say(element, "");
  }
}

async function ask(path, options, read) {
  const url = new URL(path, location.origin + location.pathname); // without any user:password@
  const headers = { "Content-Type": "application/json", "X-Requested-With": "fetch" };
  const silence = () => Promise.reject(new Silence());
  const answer = await fetch(url, { ...options, headers }).catch(silence);
  if (answer.ok) return read(answer).catch(silence);
  if (answer.status === 401) location.reload(); // to the form for the token
  const { detail } = await answer.json().catch(() => ({}));
  throw new Refusal(answer.status, detail ?? `The server answered with status ${answer.status}.`);
}

export const get = (path, read = (answer) => answer.json()) => ask(path, { signal: AbortSignal.timeout(PATIENCE_MS) }, read);

export const getJobs = (query) =>
  get(`crawls?${new URLSearchParams(query)}`, async (answer) => [await answer.json(), Number(answer.headers.get("X-Total-Count"))]);

// A command has no time limit: one that was given up could still be carried out, and then twice.
export const send = (method, path, body) => ask(path, { method, body: JSON.stringify(body) }, (answer) => answer.json());

export const signOut = () => ask("session", { method: "DELETE" }, async () => location.reload());

export const download = (path) =>
  ask(path, {}, async (answer) => {
    const [, name] = answer.headers.get("Content-Disposition").match(/filename="(.*)"/);
    const href = URL.createObjectURL(await answer.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
