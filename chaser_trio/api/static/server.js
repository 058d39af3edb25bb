// Talks to the server.

const PATIENCE_MS = 4000;

export class Refusal extends Error {
  constructor(status, detail) {
    super(Array.isArray(detail) ? detail[0].msg : detail.replace(/^(id|status): /, ""));
    this.status = status;
    this.fields = Array.isArray(detail) ? detail : [];
  }
}

async function ask(path, options, read) {
  const url = new URL(path, location.origin + location.pathname); // without any user:password@
  const headers = { "Content-Type": "application/json", "X-Requested-With": "fetch" };
  const silence = () => Promise.reject(new Error("The server does not answer."));
  const answer = await fetch(url, { ...options, headers }).catch(silence);
  if (answer.ok) return read(answer).catch(silence);
  if (answer.status === 401) location.reload(); // to the form for the token
  const { detail } = await answer.json().catch(() => ({}));
  throw new Refusal(answer.status, detail ?? `The server answered with status ${answer.status}.`);
}

export const get = (path) => ask(path, { signal: AbortSignal.timeout(PATIENCE_MS) }, (answer) => answer.json());

// A command has no time limit: one that was given up could still be carried out, and then twice.
export const send = (method, path, body) => ask(path, { method, body: JSON.stringify(body) }, (answer) => answer.json());

export const download = (path) =>
  ask(path, {}, async (answer) => {
    const [, name] = answer.headers.get("Content-Disposition").match(/filename="(.*)"/);
    const href = URL.createObjectURL(await answer.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
