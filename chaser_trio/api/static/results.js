// The cards that page through what a job has found: its items, and the URLs that gave none.

import { $, fill, make, number, once, say, sentence, when, write } from "./dom.js";
import { showItem } from "./item.js";
import { Pager } from "./pager.js";
import { Refusal, download, get, report } from "./server.js";
import { knownBy, tableRows } from "./table.js";

const ROWS = 10;
const FORMATS = { jsonl: "JSON Lines", csv: "CSV", xlsx: "Excel" };

export class Card {
  constructor(id, onChange) {
    this.id = id;
    this.element = $(`${id}-card`);
    this.pager = new Pager(this.element.querySelector(".pager"), ROWS, onChange);
    this.links = this.element.querySelector(".downloads");
    [this.error, this.readError] = [0, 1].map(() => make("p", { className: "error", role: "alert", hidden: true }));
    this.element.querySelector("header").after(this.error, this.readError);
    this.links?.addEventListener("click", (event) => {
      if (!event.target.href) return;
      event.preventDefault();
      say(this.error, "");
      once(this.links, () => download(event.target.href).catch((error) => report(this.error, error, "The download failed. ")));
    });
  }

  reset() {
    this.loaded = this.wanted = null;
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
    this.pager.draw(offset, (page.items ?? page[this.id]).length, page.total);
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
      if (button) showItem(this.job, this.items[button.closest("tr").rowIndex - 1]);
    };
  }

  async refresh(job, formats) {
    this.job = job;
    this.drawLinks(job, formats);
    const age = job.shown_pass === job.pass_number ? "" : `From ${when(job.shown_ended)}. `;
    write($("items-about"), job.total ? `${age}${knownBy(job.key)} Choose a number for the whole item and its past.` : "");
    const page = await this.load(job, {}, job.total, `${job.total} ${job.shown_pass} ${job.shown_ended}`);
    if (!page) return;
    this.items = page.items;
    const opener = (index) => {
      const place = number(page.offset + index + 1);
      return make("button", { ariaLabel: `Item ${place}` }, place);
    };
    fill($(this.id), tableRows(page.items, opener));
  }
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
