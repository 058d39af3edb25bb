// The cards of a job's passes, and of the changes that one of them found.

import { difference } from "./difference.js";
import { $, asText, badge, capital, count, cut, definitions, fill, make, number, sentence, when, write } from "./dom.js";
import { nameOf, showItem } from "./item.js";
import { Card } from "./results.js";
import { isAddress } from "./table.js";

const KINDS = ["new", "changed", "gone"];
const GLANCE = 3; // fields that are shown of a new or a gone item
const GLANCE_CHARACTERS = 80;

const label = (status) => badge(make("span", { className: "status" }), status);
const placeOf = (button) => [...button.closest("ul").children].indexOf(button.closest("li"));
const counted = (counts, kinds) => kinds.map((kind) => `${number(counts[kind] ?? 0)} ${kind}`).join(", ");

export class Changes extends Card {
  constructor(id, onChange) {
    super(id, onChange);
    this.onChange = onChange;
    $("latest").onclick = () => this.choose(null);
    $(id).onclick = ({ target }) => {
      if (!target.matches("button")) return;
      const { _change, _previous, ...item } = this.rows[placeOf(target)];
      showItem(this.job, item, _previous ?? {});
    };
  }

  reset() {
    super.reset();
    this.pass = null;
  }

  // Shows a pass of the history or, with null, the last good one.
  async choose(pass) {
    this.reset();
    this.pass = pass;
    await this.onChange();
    this.element.scrollIntoView({ block: "nearest" });
    this.element.querySelector("a")?.focus({ preventScroll: true });
  }

  async refresh(job, formats) {
    const { pass } = this;
    this.job = job;
    this.element.hidden = !pass && job.changes === null;
    if (this.element.hidden) return;
    $("latest").hidden = !pass || pass.number === job.shown_pass;
    write($("changes-counts"), pass ? `Pass ${pass.number}, ${when(pass.ended)}: ${counted(pass.changes, KINDS)}` : summary(job));
    const filter = pass ? { pass: pass.number } : {};
    this.drawLinks(job, formats, filter);
    const page = await this.load(job, filter, pass ? undefined : job.changes, `${job.changes} ${job.shown_ended}`);
    if (!page) return;
    this.rows = page.items;
    fill($(this.id), page.items.map((row) => changeRow(row, job.key)));
  }
}

function summary({ shown_pass: shown, shown_ended: ended, pass_number: latest, stats: { changes } }) {
  if (shown !== latest) return `Of the last good pass, ${when(ended)}`;
  return counted(changes, [...KINDS, "unchanged"]) + (changes.kept ? `, ${number(changes.kept)} kept because of failures` : "");
}

function changeRow({ _change: change, _previous: previous, ...item }, key) {
  const name = nameOf(item, key);
  const differences = Object.entries(previous ?? {}).map(([field, old]) => [field, difference(old, item[field], { brief: true })]);
  const glance = Object.entries(item)
    .map(([field, value]) => [field, cut(asText(value), GLANCE_CHARACTERS)])
    .filter(([, text]) => text && text !== name && !isAddress(text));
  const details = make("dl", {}, ...definitions(differences.length ? differences : glance.slice(0, GLANCE)));
  return make("li", {}, label(change), make("button", { className: "link" }, name), details);
}

export class Passes extends Card {
  constructor(id, onChange, onChoice) {
    super(id, onChange);
    $(id).onclick = ({ target }) => target.matches("button") && onChoice(this.passes[placeOf(target)]);
  }

  async refresh(job) {
    this.element.hidden = job.pass_number === 1 && !job.schedule_text;
    if (this.element.hidden) return;
    const page = await this.load(job, {}, undefined, `${job.pass_number} ${job.ended} ${job.outcome}`);
    if (!page) return;
    this.passes = page.passes;
    fill($(this.id), page.passes.map(passRow));
  }
}

function passRow({ number: pass, ended, outcome, cause, items, pages, failures, changes, has_rows: hasRows }) {
  const kinds = KINDS.filter((kind) => changes?.[kind]);
  const news = kinds.length ? counted(changes, kinds) : changes && outcome === "good" ? "No changes" : "";
  const link = kinds.length && hasRows ? make("button", { className: "link", ariaLabel: `Pass ${pass}: ${news}` }, news) : news;
  const counts = [count(items, "item"), count(pages, "page"), failures && `${number(failures)} failed`].filter(Boolean).join(", ");
  const details = make("div", {}, link, news && " · ", counts, make("small", {}, sentence(cause ?? "")));
  return make("li", {}, label(outcome), make("span", {}, `Pass ${pass} · ${capital(when(ended))}`), details);
}
