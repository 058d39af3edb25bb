// The cards that page through what a job has found: its items, their changes, and the URLs that gave none.

import { $, definitions, fill, make, number, once, say, sentence, write } from "./dom.js";
import { Pager } from "./pager.js";
import { Refusal, download, get } from "./server.js";

const ROWS = 10;
const CELL_CHARACTERS = 200;
const FORMATS = { jsonl: "JSON Lines", csv: "CSV", xlsx: "Excel" };

const asText = (value, indent) => (typeof value === "string" ? value : (JSON.stringify(value ?? undefined, null, indent) ?? ""));

class Card {
  constructor(id, onChange) {
    this.id = id;
    this.element = $(`${id}-card`);
    this.pager = new Pager(this.element.querySelector(".pager"), ROWS, onChange);
    this.links = this.element.querySelector(".downloads");
    [this.error, this.readError] = [0, 1].map(() => make("p", { className: "error", role: "alert", hidden: true }));
    this.element.querySelector("header").after(this.error, this.readError);
    this.links.onclick = (event) => {
      if (!event.target.href) return;
      event.preventDefault();
      say(this.error, "");
      const report = (error) => say(this.error, `The download failed. ${sentence(error.message)}`);
      once(this.links, () => download(event.target.href).catch(report));
    };
  }

  reset() {
    this.loaded = null;
    this.pager.reset();
    say(this.error, "");
    fill($(this.id), []);
  }

  // A page of rows, unless it is on show and `version` says that it is the same. A later call wins.
  async load(job, filter, total, version) {
    const offset = this.pager.offset(total);
    const path = `crawls/${job.id}/${this.id}?${new URLSearchParams({ ...filter, offset, limit: ROWS })}`;
    const wanted = (this.wanted = `${path} ${version}`);
    if (wanted === this.loaded) return null;
    const page = await get(path).catch((error) => (error instanceof Refusal ? error : Promise.reject(error)));
    if (wanted !== this.wanted) return null;
    say(this.readError, page instanceof Refusal ? sentence(page.message) : "");
    if (page instanceof Refusal) return null;
    this.loaded = wanted;
    this.pager.draw(offset, (page.items ?? page.failures).length, page.total);
    return { ...page, offset };
  }

  drawLinks(job, formats, filter = {}) {
    const query = `${new URLSearchParams(filter)}`;
    const href = (ending) => `crawls/${job.id}/${this.id}.${ending}${query && `?${query}`}`;
    fill(this.links, formats.map((ending) => make("a", { href: href(ending) }, FORMATS[ending])));
  }
}

export class Items extends Card {
  constructor(id, onChange) {
    super(id, onChange);
    $(id).onclick = ({ target }) => {
      const button = target.closest("button");
      if (button) showItem(button.ariaLabel, this.items[button.closest("tr").rowIndex - 1]);
    };
  }

  async refresh(job, formats, total = job.total) {
    this.drawLinks(job, formats);
    const page = await this.load(job, {}, total, `${total} ${job.ended}`);
    if (!page) return;
    this.items = page.items.map((item) => this.worded(item));
    const names = [...new Set(this.items.flatMap(Object.keys))];
    const head = make("tr", {}, ...["#", ...names].map((name) => make("th", { scope: "col" }, name)));
    const rows = this.items.map((item, index) => {
      const place = number(page.offset + index + 1);
      const open = make("button", { ariaLabel: `Item ${place}` }, place);
      const cells = [open, ...names.map((name) => asText(item[name]).slice(0, CELL_CHARACTERS))];
      return make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
    });
    fill($(this.id), rows.length ? [head, ...rows] : []);
  }

  worded(item) {
    return item;
  }
}

export class Changes extends Items {
  async refresh(job, formats) {
    this.element.hidden = job.changes === null;
    if (this.element.hidden) return;
    const counts = job.stats.changes;
    const kinds = ["new", "changed", "gone", "unchanged"].map((kind) => `${number(counts[kind])} ${kind}`);
    write($("changes-counts"), kinds.join(", ") + (counts.kept ? `, ${number(counts.kept)} kept because of failures` : ""));
    await super.refresh(job, formats, job.changes);
  }

  worded({ _change: change, _previous: previous, ...fields }) {
    for (const [name, old] of Object.entries(previous ?? {})) fields[name] = `${asText(old)} → ${asText(fields[name])}`;
    return { _change: change, ...fields };
  }
}

function showItem(title, item) {
  $("item-title").textContent = title;
  fill($("item-fields"), definitions(Object.entries(item).map(([name, value]) => [name, asText(value, 2)])));
  $("item").showModal();
}

export class Failures extends Card {
  constructor(id, onChange) {
    super(id, onChange);
    $("reason").onchange = () => {
      this.pager.reset();
      onChange();
    };
  }

  reset() {
    super.reset();
    $("reason").replaceChildren();
  }

  async refresh(job, formats) {
    drawReasons(job.stats);
    this.element.hidden = !$("reason").length;
    if (this.element.hidden) return;
    const filter = JSON.parse($("reason").value);
    this.drawLinks(job, formats, filter);
    // The state lags behind the stats, so a job under way is asked again every few seconds.
    const page = await this.load(job, filter, undefined, job.ended ?? Math.floor(job.stats.elapsed / 3));
    if (page) fill($("failures"), page.failures.map(failureRow));
  }
}

function drawReasons({ failed, skipped, requests_failed: total }) {
  const byReason = (outcome, counts) =>
    Object.entries(counts).map(([reason, n]) => [{ outcome, reason }, `${outcome}: ${reason} (${number(n)})`]);
  const all = total ? [[{ outcome: "failed" }, `all that failed (${number(total)})`]] : [];
  const choices = [...all, ...byReason("failed", failed), ...byReason("skipped", skipped)];
  const select = $("reason");
  const chosen = select.contains(document.activeElement) || select.selectedIndex > 0 ? select.value : null;
  fill(select, choices.map(([filter, label]) => new Option(sentence(label.replace(":", " for")), JSON.stringify(filter))));
  select.selectedIndex = Math.max([...select.options].findIndex((option) => option.value === chosen), 0);
}

function failureRow({ url, reason, detail, source, redirected_from: linked }) {
  const origin = [source ? `linked from ${source}` : "a start URL", linked && `by way of ${linked}`, detail];
  return make("li", {}, make("b", {}, reason), make("span", {}, url), make("small", {}, origin.filter(Boolean).join(" · ")));
}
