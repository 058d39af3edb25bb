// Asks the server once a second, and sends it what the user does.
// A command goes only to the job that is on show, which is always the one that the address names.

import { drawCharts, sample } from "./charts.js";
import { setUpCommands } from "./commands.js";
import { $, say, sentence, sleep } from "./dom.js";
import { openForm, setUpForm } from "./form.js";
import { Changes, Passes } from "./history.js";
import { drawMend } from "./mend.js";
import { Pager } from "./pager.js";
import { Failures, Items } from "./results.js";
import { forgetOutage, get, getJobs, report, signOut } from "./server.js";
import { drawJob, drawList, titleOf } from "./view.js";

const JOBS = 20;

const jobPager = new Pager($("jobs-pager"), JOBS, refresh);
const [changes, failures] = [new Changes("changes", refresh), new Failures("failures", refresh)];
const cards = [new Items("items", refresh), changes, failures, new Passes("passes", refresh, (pass) => changes.choose(pass))];

let overview = { timezone: "", destinations: [] };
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
    overview = await get("overview");
    const q = $("search").value.trim();
    const offset = jobPager.offset(q ? undefined : overview.total);
    const [listed, matches] = await getJobs({ q, offset, limit: JOBS });
    if (mine === turn && !chosenId() && listed.length) history.replaceState(null, "", `#${listed[0].id}`);
    const job = await find(chosenId(), listed);
    if (mine !== turn) return;
    sample(job ? [...listed, job] : listed);
    drawList(listed, overview, job?.id);
    jobPager.draw(offset, listed.length, matches);
    answeredAt ??= new Date(); // what is drawn can go stale before the first cards come
    await show(job);
    answeredAt = new Date();
    drawTrouble(null);
    forgetOutage();
  } catch (error) {
    if (mine === turn) drawTrouble(error);
  }
}

async function show(job) {
  const { total, formats } = overview;
  if (job?.id !== shown?.id) for (const card of cards) card.reset();
  else if (job?.pass_number !== shown?.pass_number) failures.reset();
  if (job?.id !== shown?.id || job?.status !== shown?.status) say($("action-error"), "");
  shown = job;
  document.title = titleOf(job);
  $("new").hidden = false;
  $("sign-out").hidden = !overview.has_token;
  $("welcome").hidden = Boolean(total || chosenId());
  $("layout").hidden = !$("welcome").hidden;
  $("missing").hidden = Boolean(job);
  $("job").hidden = !job;
  if (!job) return;
  drawJob(job, overview);
  drawMend(job);
  drawCharts(job);
  await Promise.all(cards.map((card) => card.refresh(job, formats)));
}

function drawTrouble(error) {
  const isStale = Boolean(error && answeredAt);
  const age = isStale ? ` What you see is stale: it is from ${answeredAt.toLocaleTimeString()}.` : "";
  say($("trouble"), error ? sentence(error.message) + age : "");
  const isWaiting = error && $("form").ariaBusy;
  say($("form-trouble"), isWaiting ? `${sentence(error.message)} Your request is sent, and waits for it.` : ""); // the dialog covers the other
  document.body.classList.toggle("stale", isStale);
}

setUpCommands(() => shown, refresh);
setUpForm((job) => {
  if (job.id === chosenId()) return refresh();
  $("search").value = "";
  jobPager.reset();
  location.hash = job.id;
});
$("new").onclick = () => openForm(overview);
$("edit").onclick = $("mend-by-hand").onclick = () => openForm(overview, shown);
$("sign-out").onclick = () => signOut().catch((error) => report($("trouble"), error));
$("search").oninput = () => {
  jobPager.reset();
  refresh();
};
$("skip").onclick = () => $("main").focus();
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  refresh();
});

for (;;) {
  await refresh();
  await sleep(1000);
}
