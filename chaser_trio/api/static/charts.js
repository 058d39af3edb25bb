// The rate over time, the actors and the hosts.

import { $, count, duration, fill, make, number, write } from "./dom.js";

const SAMPLES = 120;
const SMOOTHING = 3; // samples that a point of the chart spans
const HOSTS = 4;

let samples = new Map(); // each listed job's counts, since this page was opened

export function sample(jobs) {
  samples = new Map(jobs.map((job) => [job.id, withSample(job)]));
}

function withSample({ id, stats, ended }) {
  const earlier = (samples.get(id) ?? []).filter((each) => each.at <= stats.elapsed);
  if (ended || stats.elapsed - (earlier.at(-1)?.at ?? -1) < 0.5) return earlier;
  return [...earlier, { at: stats.elapsed, requests: stats.requests_sent, items: stats.items_scraped }].slice(-SAMPLES);
}

export function rates(job) {
  const all = samples.get(job.id);
  return all.slice(1).map((latest, index) => {
    const from = all[Math.max(index + 1 - SMOOTHING, 0)];
    const rate = (name) => Math.max(latest[name] - from[name], 0) / (latest.at - from.at);
    return { at: latest.at, requests: rate("requests"), items: rate("items") };
  });
}

export function drawCharts(job) {
  $("activity").hidden = Boolean(job.ended);
  drawRate(rates(job));
  drawActors(job.stats);
  drawHosts(Object.entries(job.stats.busiest_hosts).slice(0, HOSTS));
}

function drawRate(points) {
  const peak = Math.max(1, ...points.flatMap((point) => [point.requests, point.items]));
  const unit = 10 ** Math.floor(Math.log10(peak));
  const top = unit * [2, 3, 4, 6, 8, 10, 12].find((step) => step * unit > peak * 1.05);
  const last = points.at(-1)?.at;
  const span = Math.max(last - points[0]?.at || 0, 10);
  const x = (point) => 100 - (100 * (last - point.at)) / span;
  const line = (name) => points.map((p, i) => `${i ? "L" : "M"}${x(p)} ${100 - (100 * p[name]) / top}`).join("");
  $("requests-line").setAttribute("d", line("requests"));
  $("items-line").setAttribute("d", line("items"));
  $("area").setAttribute("d", points.length ? `${line("requests")}V100H${x(points[0])}Z` : "");
  fill($("scale"), [top, top / 2, 0].map((value) => make("span", {}, number(value))));
  write($("span"), points.length ? `−${duration(span)}` : "Drawn while a job runs and this page is open");
  write($("until"), points.length ? "now" : "");
}

function drawActors(stats) {
  write($("at-frontier"), `${number(stats.pending)} pending`);
  write($("at-fetchers"), `${number(stats.in_flight)} in flight`);
  write($("at-parser"), count(stats.requests_ok, "page"));
  write($("at-pipeline"), count(stats.items_scraped, "item"));
  for (const channel of document.querySelectorAll("[data-channel]")) {
    const share = stats.channels[channel.dataset.channel] ?? 0;
    channel.style.setProperty("--fill", share);
    channel.classList.toggle("full", share >= 0.9);
    write(channel.querySelector("text"), `${Math.round(share * 100)}%`);
  }
}

function drawHosts(hosts) {
  const most = Math.max(...hosts.map(([, tries]) => tries));
  const bar = (tries) => make("progress", { max: most, value: tries, ariaHidden: "true" });
  fill($("hosts"), hosts.map(([host, n]) => make("li", {}, make("span", {}, host), bar(n), make("b", {}, number(n)))));
}
