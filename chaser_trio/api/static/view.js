// Draws the page. Text from the web only ever becomes a text node, never markup.

const SMOOTHING = 3; // samples that a point of the chart spans
const NOTES = {
  pending: "Waiting for a free slot.",
  paused: "Paused: no request starts until it is resumed.",
  cancelled: "Cancelled. Its items are kept.",
};

export const $ = (id) => document.getElementById(id);

const number = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 1 : 0 });
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

function duration(seconds) {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  if (hours) return `${hours} h ${minutes} min`;
  return `${minutes ? `${minutes} min ` : ""}${Math.floor(seconds % 60)} s`;
}

function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

// What has not changed is left alone, so that it can be selected and is not read out again.
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function fill(id, children) {
  const old = $(id).children;
  const same = old.length === children.length && children.every((c, i) => c.isEqualNode(old[i]));
  if (!same) $(id).replaceChildren(...children);
}

export function say(id, text) {
  write($(id), text);
  $(id).hidden = !text;
}

function badge(element, status) {
  write(element, status);
  element.dataset.status = status;
}

export function drawList(jobs, chosen) {
  const running = jobs.filter((job) => job.status === "running").length;
  write($("summary"), jobs.length ? `${count(jobs.length, "job")}, ${running} running` : "");
  $("welcome").hidden = jobs.length > 0;
  $("layout").hidden = !jobs.length;
  const links = $("jobs").children;
  while (links.length > jobs.length) links[0].remove();
  while (links.length < jobs.length) $("jobs").prepend($("job").content.children[0].cloneNode(true));
  jobs.forEach((job, index) => {
    const link = Object.assign(links[index], { href: `#${job.id}`, ariaCurrent: job === chosen });
    const [name, status, counts] = link.children;
    write(name, job.name);
    badge(status, job.status);
    write(counts, count(job.total, "item"));
  });
}

export function drawJob(job, samples) {
  const { stats, status } = job;
  const ended = ["finished", "cancelled", "failed"].includes(status);
  write($("name"), job.name);
  badge($("status"), status);
  const created = new Date(job.created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  write($("about"), `${job.id} · ${created} · ${duration(stats.elapsed)}`);
  write($("now"), job.error ?? job.bottleneck ?? NOTES[status] ?? ending(stats));
  $("now").classList.toggle("bad", status === "failed");
  $("pause").hidden = ended || status === "paused";
  $("resume").hidden = !["paused", "failed"].includes(status);
  $("cancel").hidden = ended;
  $("remove").hidden = !ended;
  for (const format of ["jsonl", "csv"]) $(format).href = `crawls/${job.id}/items.${format}`;
  const points = rates(samples);
  drawFigures(job, (!ended && points.at(-1)) || { requests: stats.requests_per_second });
  drawChart(points, ended);
  drawRing(job);
  drawHosts(Object.entries(stats.busiest_hosts).slice(0, 4));
  const failures = stats.recent_failures.slice(-4).reverse();
  fill("failures", failures.map(([url, cause]) => make("li", clipped("b", cause), clipped("span", url))));
}

function ending({ finish_reason: reason, requests_ok: pages }) {
  if (reason !== "finished") return `Finished: it reached ${reason}.`;
  return pages ? "Finished: nothing is left to fetch." : "Finished, but no page could be fetched.";
}

const clipped = (tag, text) => Object.assign(make(tag, text.slice(0, 300)), { title: text.slice(0, 2000) });

function drawFigures({ stats, total }, rate) {
  const figures = {
    Pages: number(stats.requests_ok),
    Items: number(total),
    Failed: number(stats.requests_failed),
    "Requests/s": number(rate.requests),
    "Latency, p95": `${number(Math.round(stats.latency_p95 * 1000))} ms`,
    Downloaded: `${number(stats.bytes_downloaded / 1e6)} MB`,
  };
  const figure = ([name, value]) => make("div", make("dt", name), make("dd", value));
  fill("figures", Object.entries(figures).map(figure));
}

function rates(samples) {
  return samples.slice(1).map((sample, index) => {
    const from = samples[Math.max(index + 1 - SMOOTHING, 0)];
    const rate = (name) => Math.max(sample[name] - from[name], 0) / (sample.at - from.at);
    return { at: sample.at, requests: rate("requests"), items: rate("items") };
  });
}

function drawChart(points, ended) {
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
  fill("scale", [top, top / 2, 0].map((value) => make("span", number(value))));
  write($("span"), points.length ? `−${duration(span)}` : "Drawn while a job runs and this page is open");
  write($("until"), points.length ? (ended ? "end" : "now") : "");
}

function drawRing({ stats }) {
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
  const bar = (tries) => Object.assign(make("progress"), { max: most, value: tries });
  fill("hosts", hosts.map(([host, n]) => make("li", clipped("span", host), bar(n), make("b", number(n)))));
}

export function drawItems(items) {
  const names = [...new Set(items.flatMap(Object.keys))].slice(0, 12);
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value ?? undefined) ?? "");
  const row = (tag, cells) => make("tr", ...cells.map((cell) => clipped(tag, text(cell))));
  const rows = items.map((item) => row("td", names.map((name) => item[name])));
  fill("items", items.length ? [row("th", names), ...rows] : []);
}
