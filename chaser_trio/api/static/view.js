// Draws the list of jobs, and the head of the chosen one.

import { rates } from "./charts.js";
import { $, badge, capital, count, definitions, duration, fill, make, number, sentence, size, when, write } from "./dom.js";
import { described } from "./request.js";

const SEARCH_FROM = 6; // jobs
const NOTES = {
  pending: "Waiting for its turn: other jobs are running.",
  paused: "Paused: no page is fetched until it is resumed.",
  cancelled: "Cancelled.",
};
const BAD_ENDINGS = {
  suspect: "This pass looks wrong, so it is set aside.",
  failed: "This pass failed.",
};
const ENDINGS = {
  finished: "Finished: nothing is left to fetch.",
  max_pages: "Finished: it reached its limit of pages.",
  max_items: "Finished: it reached its limit of items.",
  max_seconds: "Finished: it reached its limit of time.",
  max_failures: "Stopped: it reached its limit of failed URLs.",
};

// A pass that has finished is called by how it went, unless that was well.
const statusOf = ({ status, outcome }) => (status === "finished" && outcome in BAD_ENDINGS ? outcome : status);

export function drawList(jobs, overview, chosenId) {
  const { total, by_status: statuses } = overview;
  const running = statuses.running ? `, ${number(statuses.running)} running` : "";
  write($("summary"), total ? count(total, "job") + running : "");
  $("search").hidden = total < SEARCH_FROM && !$("search").value && document.activeElement !== $("search");
  const list = $("jobs");
  const links = new Map([...list.children].map((link) => [link.hash, link]));
  for (const [hash, link] of links) if (!jobs.some((job) => `#${job.id}` === hash)) link.remove();
  jobs.forEach((job, index) => {
    const link = links.get(`#${job.id}`) ?? $("job-link").content.firstElementChild.cloneNode(true);
    if (link !== list.children[index]) list.insertBefore(link, list.children[index] ?? null);
    Object.assign(link, { href: `#${job.id}`, ariaCurrent: job.id === chosenId });
    const [name, request, status, counts] = link.children;
    const options = described(job.request).slice(1).map((pair) => pair.join(": "));
    write(name, job.name);
    write(request, [capital(when(job.started)), job.schedule_text, ...options].filter(Boolean).join(" · "));
    badge(status, statusOf(job));
    const news = job.changes ? count(job.changes, "change") : job.stats.requests_failed && `${number(job.stats.requests_failed)} failed`;
    write(counts, [count(job.total, "item"), news].filter(Boolean).join(", "));
  });
}

export const titleOf = (job) => (job ? `${job.name} · ${statusOf(job)} · chaser` : "chaser");

export function drawJob(job, overview) {
  write($("name"), job.name);
  badge($("status"), statusOf(job));
  const pass = job.pass_number > 1 ? `pass ${job.pass_number} · ` : "";
  write($("about"), `${job.id} · created ${when(job.created)} · ${pass}${duration(job.stats.elapsed)}`);
  fill($("request"), definitions(described(job.request)));
  drawNotice(job);
  drawActions(job);
  drawWatch(job, overview.destinations);
  drawFigures(job);
}

function drawNotice(job) {
  const { status, error, bottleneck, problems, total, stats } = job;
  const isEmpty = status === "finished" && !total && problems.length > 0;
  const ending = BAD_ENDINGS[job.outcome] ?? ENDINGS[stats.finish_reason] ?? `Finished: ${stats.finish_reason}.`;
  const state = error ? `Failed: ${error}` : (bottleneck ?? NOTES[status] ?? (isEmpty ? "Finished with no items." : ending));
  const isOlder = job.shown_pass !== job.pass_number;
  const kept = isOlder ? [`The items below are those of the last good pass, from ${when(job.shown_ended)}.`] : [];
  fill($("now"), [state, ...problems, ...kept].map((line) => make("p", {}, sentence(line))));
  $("now").classList.toggle("bad", Boolean(error) || isEmpty || job.outcome === "failed");
  $("now").classList.toggle("warn", problems.length > 0 || status === "cancelled");
}

function drawActions({ status, ended, stats }) {
  const focused = document.activeElement;
  $("pause").hidden = Boolean(ended) || status === "paused";
  $("resume").hidden = !["paused", "failed"].includes(status);
  $("retry").hidden = status !== "finished" || !stats.requests_failed;
  $("rerun").hidden = !ended;
  $("cancel").hidden = Boolean(ended);
  $("remove").hidden = !ended;
  if (focused.hidden) $("actions").querySelector(":not([hidden])").focus();
}

function drawWatch(job, destinations) {
  $("watch").hidden = !job.schedule_text;
  if (!job.schedule_text) return;
  const waiting = job.status === "paused" ? "None while it is paused" : job.ended ? "None" : "After this one";
  const pairs = [
    ["Schedule", job.schedule_text],
    ["Last run", capital(when(job.started))],
    ["Next run", job.next_run ? capital(when(job.next_run)) : waiting],
    ["Alerts", alerts(job, destinations)],
  ];
  fill($("watch"), definitions(pairs));
}

function alerts(job, destinations) {
  if (job.request.notify === false) return "Off";
  if (!destinations.length) return "Only on this page: the server was given no address to send them to";
  const troubles = destinations.filter(({ problem }) => problem).map(({ name, problem }) => `${name}: ${problem}`);
  return troubles.length ? make("span", { className: "error" }, troubles.join(" ")) : `To ${destinations.map(({ name }) => name).join(", ")}`;
}

function drawFigures(job) {
  const { stats } = job;
  const current = job.status === "running" ? number(rates(job).at(-1)?.requests ?? stats.requests_per_second) : "–";
  const figures = [
    ["Pages", number(stats.requests_ok)],
    ["Items", number(job.ended ? job.total : job.latest_total)],
    ["Failed", number(stats.requests_failed)],
    job.ended ? ["Average speed", `${number(stats.requests_per_second)}/s`] : ["Requests/s", current],
    ["95% answered in", stats.latency_p95 ? `${number(Math.ceil(stats.latency_p95 * 1000))} ms` : "–"],
    ["Downloaded", size(stats.bytes_downloaded)],
  ];
  fill($("figures"), definitions(figures));
}
