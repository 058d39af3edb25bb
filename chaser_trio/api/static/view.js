// Draws the list of jobs, and the head of the chosen one.

import { rates } from "./charts.js";
import { $, count, definitions, duration, fill, make, number, sentence, size, write } from "./dom.js";
import { described } from "./form.js";

const NOTES = {
  pending: "Waiting for a free slot.",
  paused: "Paused: no request starts until it is resumed.",
  cancelled: "Cancelled. Its items are kept.",
};
const ENDINGS = {
  finished: "Finished: nothing is left to fetch.",
  max_pages: "Finished: it reached its limit of pages.",
  max_items: "Finished: it reached its limit of items.",
  max_seconds: "Finished: it reached its limit of time.",
  max_failures: "Stopped: it reached its limit of failed URLs.",
};

const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

function badge(element, status) {
  write(element, status);
  element.dataset.status = status;
}

export function drawList(jobs, overview, chosenId) {
  const { total, by_status: statuses } = overview;
  write($("summary"), total ? `${count(total, "job")}, ${number(statuses.running ?? 0)} running` : "");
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
    write(request, [new Date(job.created).toLocaleTimeString(), ...options].join(" · "));
    badge(status, job.status);
    write(counts, count(job.total, "item") + (job.stats.requests_failed ? `, ${number(job.stats.requests_failed)} failed` : ""));
  });
}

export function drawJob(job) {
  write($("name"), job.name);
  badge($("status"), job.status);
  const pass = job.pass_number > 1 ? `pass ${job.pass_number} · ` : "";
  write($("about"), `${job.id} · ${when(job.created)} · ${pass}${duration(job.stats.elapsed)}`);
  fill($("request"), definitions(described(job.request)));
  drawNotice(job);
  drawActions(job);
  drawFigures(job);
}

function drawNotice({ status, error, bottleneck, problems, total, stats }) {
  const ending = ENDINGS[stats.finish_reason] ?? `Finished: ${stats.finish_reason}.`;
  const isEmpty = status === "finished" && !total && problems.length > 0;
  const state = error ? `Failed: ${error}` : (bottleneck ?? NOTES[status] ?? (isEmpty ? "Finished with no items." : ending));
  fill($("now"), [state, ...problems].map((line) => make("p", {}, sentence(line))));
  $("now").classList.toggle("bad", Boolean(error) || isEmpty);
  $("now").classList.toggle("warn", problems.length > 0);
}

function drawActions({ status, ended, suspect, stats }) {
  const focused = document.activeElement;
  $("pause").hidden = Boolean(ended) || status === "paused";
  $("resume").hidden = !["paused", "failed"].includes(status);
  $("retry").hidden = status !== "finished" || !stats.requests_failed;
  $("accept").hidden = !suspect;
  $("rerun").hidden = status !== "finished";
  $("cancel").hidden = Boolean(ended);
  $("remove").hidden = !ended;
  if (focused.hidden) $("actions").querySelector(":not([hidden])").focus();
}

function drawFigures(job) {
  const { stats } = job;
  const current = job.status === "running" ? number(rates(job).at(-1)?.requests ?? stats.requests_per_second) : "–";
  const figures = [
    ["Pages", number(stats.requests_ok)],
    ["Items", number(job.total)],
    ["Failed", number(stats.requests_failed)],
    job.ended ? ["Mean rate", `${number(stats.requests_per_second)}/s`] : ["Requests/s", current],
    ["Latency, p95", stats.latency_p95 ? `${number(Math.ceil(stats.latency_p95 * 1000))} ms` : "–"],
    ["Downloaded", size(stats.bytes_downloaded)],
  ];
  fill($("figures"), definitions(figures));
}
