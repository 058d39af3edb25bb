// Asks the server once a second, and sends it what the user does. view.js does the drawing.

import { $, drawItems, drawJob, drawList, say } from "./view.js";

const LATEST_ITEMS = 6;
const SAMPLES = 120;

let jobs = [];
let samples = new Map(); // each running job's counts, since this page was opened
let turn = 0;

const chosen = () => jobs.find((job) => `#${job.id}` === location.hash) ?? jobs[0];

async function call(method, path, body) {
  const url = new URL(path, location.origin + location.pathname); // without any user:password@
  const headers = { "Content-Type": "application/json" };
  const answer = await fetch(url, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (answer.ok) return answer.json();
  const { detail } = await answer.json().catch(() => ({ detail: `Status ${answer.status}` }));
  const line = (problem) => `${problem.loc.slice(1).join(".")}: ${problem.msg}`;
  throw new Error(Array.isArray(detail) ? detail.map(line).join("\n") : detail);
}

function withSample({ id, stats, ended }) {
  const earlier = (samples.get(id) ?? []).filter((sample) => sample.at <= stats.elapsed);
  if (ended || stats.elapsed - (earlier.at(-1)?.at ?? -1) < 0.5) return earlier;
  const sample = { at: stats.elapsed, requests: stats.requests_sent, items: stats.items_scraped };
  return [...earlier, sample].slice(-SAMPLES);
}

async function refresh() {
  const mine = ++turn;
  try {
    const listed = await call("GET", "crawls");
    if (mine !== turn) return;
    jobs = listed;
    samples = new Map(jobs.map((job) => [job.id, withSample(job)]));
    const job = chosen();
    drawList(jobs, job);
    say("trouble", "");
    if (!job) return;
    drawJob(job, samples.get(job.id));
    const offset = Math.max(job.total - LATEST_ITEMS, 0);
    const page = await call("GET", `crawls/${job.id}/items?offset=${offset}&limit=${LATEST_ITEMS}`);
    if (mine === turn) drawItems(page.items.reverse());
  } catch (error) {
    if (mine === turn) say("trouble", error.message);
  }
}

function command(button, method, suffix, question) {
  $(button).onclick = async () => {
    const job = chosen();
    if (question && !confirm(question(job))) return;
    location.hash = job.id;
    await call(method, `crawls/${job.id}${suffix}`).catch((error) => alert(error.message));
    refresh();
  };
}

function requestFrom(form) {
  const { urls, fields, trapper, ...numbers } = Object.fromEntries(new FormData(form));
  const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
  const field = (line) => {
    const [, name, css] = line.match(/^(.+?)\s*=\s*(.*)$/) ?? [];
    if (!name) throw new Error(`fields: write "${line}" as name=CSS`);
    return [name, css];
  };
  const given = Object.entries(numbers).filter(([, value]) => value);
  return {
    trapper: trapper.trim() || null,
    urls: lines(urls),
    fields: Object.fromEntries(lines(fields).map(field)),
    ...Object.fromEntries(given.map(([name, value]) => [name, Number(value)])),
  };
}

command("pause", "POST", "/pause");
command("resume", "POST", "/resume");
command("cancel", "DELETE", "", (job) => `Cancel ${job.name} for good? Its items are kept.`);
command("remove", "DELETE", "?remove=true", (job) => `Delete ${job.name} and its items?`);

$("new").onclick = () => $("dialog").showModal();
$("close").onclick = () => $("dialog").close();
$("form").onsubmit = async (event) => {
  event.preventDefault();
  try {
    location.hash = (await call("POST", "crawls", requestFrom($("form")))).id;
    say("refusal", "");
    $("dialog").close();
  } catch (error) {
    say("refusal", error.message);
  }
};
addEventListener("hashchange", refresh);

for (;;) {
  await refresh();
  await new Promise((resolve) => setTimeout(resolve, 1000));
}
