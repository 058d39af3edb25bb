// The buttons that act on the job on show, and the questions that some of them ask first.

import { $, count, fill, make, once, say, sleep, write } from "./dom.js";
import { get, report, send } from "./server.js";
import { table } from "./table.js";

const DOUBLE_CLICK_MS = 1000; // the slowest that a system's settings usually allow

function agrees({ title, text, yes, rows = [] }) {
  write($("question-title"), title);
  write($("question-text"), text);
  write($("yes"), yes);
  fill($("question-rows"), rows);
  $("question").returnValue = "";
  $("question").showModal();
  return new Promise((resolve) => ($("question").onclose = () => resolve($("question").returnValue === "yes")));
}

async function aboutAccepting(job) {
  const { items, total } = await get(`crawls/${job.id}/items?pass=${job.pass_number}&limit=5`);
  return {
    title: "Accept this pass as it is?",
    text: `Its ${count(total, "item")} will replace the ${job.total} good ones, and later passes are compared with them. This cannot be undone.`,
    yes: "Accept",
    rows: [...job.problems.map((problem) => make("p", { className: "error" }, problem)), table(items)],
  };
}

const aboutCancelling = (job) => ({
  title: `Cancel this pass of ${job.name}?`,
  text: job.shown_pass === job.pass_number ? "Its items so far are kept." : "The items of the last good pass are kept.",
  yes: "Cancel the pass",
});

const aboutRemoving = (job) => ({
  title: `Remove ${job.name}?`,
  text: "Its items and its history are deleted. This cannot be undone.",
  yes: "Remove for good",
});

function leave(job) {
  if (location.hash === `#${job.id}`) history.replaceState(null, "", location.pathname);
  $("new").focus();
}

export function setUpCommands(shown, refresh) {
  const post = (verb) => (job) => send("POST", `crawls/${job.id}/${verb}`);

  function command(id, action, question) {
    const carryOut = async (job) => {
      if (question && !(await agrees(await question(job)))) return;
      say($("action-error"), "");
      // The next button takes this one's place, where it must not get the second of two clicks.
      await Promise.all([action(job).then(refresh), sleep(DOUBLE_CLICK_MS)]);
    };
    const fail = (error) => report($("action-error"), error);
    $(id).onclick = ({ detail: clicks }) => clicks < 2 && once($(id).parentElement, () => carryOut(shown()).catch(fail));
  }

  for (const verb of ["pause", "resume", "retry", "rerun"]) command(verb, post(verb));
  command("apply", (job) => send("PATCH", `crawls/${job.id}`, job.mend).then(post("rerun")));
  command("accept", post("accept"), aboutAccepting);
  command("cancel", (job) => send("DELETE", `crawls/${job.id}`), aboutCancelling);
  command("remove", (job) => send("DELETE", `crawls/${job.id}?remove=true`).then(leave), aboutRemoving);
}
