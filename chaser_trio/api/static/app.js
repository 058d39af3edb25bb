// Asks the server once a second, and sends it what the user does.
// A command goes only to the job that is on show, which is always the one that the address names.

import { drawCharts, sample } from "./charts.js";
import { $, once, say, sentence, sleep } from "./dom.js";
import { setUpForm } from "./form.js";
import { Pager } from "./pager.js";
import { Changes, Failures, Items } from "./results.js";
import { get, send } from "./server.js";
import { drawJob, drawList } from "./view.js";

const JOBS = 20;
const DOUBLE_CLICK_MS = 400;

const jobPager = new Pager($("jobs-pager"), JOBS, refresh);
const cards = [new Items("items", refresh), new Changes("changes", refresh), new Failures("failures", refresh)];

let shown = null;
let answeredAt = null;
let turn = 0;

const chosenId = () => location.hash.slice(1);

async function find(id, listed) {
  const missing = (error) => (error.status === 404 ? null : Promise.reject(error));
  if (!/^[\w-]+$/.test(id)) return null;
  return listed.find((job) => job.id === id) ?? get(`crawls/${id}`).catch(missing);
}

async function refresh() {
  const mine = ++turn;
  try {
    const overview = await get("overview");
    const offset = jobPager.offset(overview.total);
    const listed = await get(`crawls?offset=${offset}&limit=${JOBS}`);
    if (mine === turn && !chosenId() && listed.length) history.replaceState(null, "", `#${listed[0].id}`);
    const job = await find(chosenId(), listed);
    if (mine !== turn) return;
    sample(job ? [...listed, job] : listed);
    drawList(listed, overview, job?.id);
    jobPager.draw(offset, listed.length, overview.total);
    answeredAt ??= new Date(); // what is drawn can go stale before the first cards come
    await show(job, overview);
    answeredAt = new Date();
    drawTrouble(null);
  } catch (error) {
    if (mine === turn) drawTrouble(error);
  }
}

async function show(job, { total, formats }) {
  if (job?.id !== shown?.id || job?.pass_number !== shown?.pass_number) {
    for (const card of cards) card.reset();
    say($("action-error"), "");
  }
  shown = job;
  $("welcome").hidden = Boolean(total || chosenId());
  $("layout").hidden = !$("welcome").hidden;
  $("missing").hidden = Boolean(job);
  $("job").hidden = !job;
  if (!job) return;
  drawJob(job);
  drawCharts(job);
  await Promise.all(cards.map((card) => card.refresh(job, formats)));
}

function drawTrouble(error) {
  const isStale = Boolean(error && answeredAt);
  const age = isStale ? ` What you see is stale: it is from ${answeredAt.toLocaleTimeString()}.` : "";
  say($("trouble"), error ? sentence(error.message) + age : "");
  document.body.classList.toggle("stale", isStale);
}

function command(button, method, suffix, { question, then } = {}) {
  const carryOut = async (job) => {
    if (question && !confirm(question(job))) return;
    say($("action-error"), "");
    await send(method, `crawls/${job.id}${suffix}`).then(then, (error) => say($("action-error"), sentence(error.message)));
    await refresh();
  };
  // The next button takes this one's place, where it must not get the second of two clicks.
  $(button).onclick = () => once($("actions"), () => Promise.all([carryOut(shown), sleep(DOUBLE_CLICK_MS)]));
}

function leaveRemovedJob(job) {
  if (chosenId() === job.id) history.replaceState(null, "", location.pathname);
  $("new").focus();
}

command("pause", "POST", "/pause");
command("resume", "POST", "/resume");
command("retry", "POST", "/retry");
command("accept", "POST", "/accept");
command("rerun", "POST", "/rerun", { question: (job) => `Run ${job.name} again? The new items take the place of these.` });
command("cancel", "DELETE", "", { question: (job) => `Cancel ${job.name} for good? Its items are kept.` });
command("remove", "DELETE", "?remove=true", { question: (job) => `Delete ${job.name} and its items?`, then: leaveRemovedJob });

setUpForm((job) => {
  jobPager.reset();
  location.hash = job.id;
});
$("skip").onclick = () => $("main").focus();
addEventListener("hashchange", refresh);

for (;;) {
  await refresh();
  await sleep(1000);
}
