// What is offered after a suspect pass: the mend that the server proposes, with its preview.

import { difference } from "./difference.js";
import { $, fill, make, sentence, write } from "./dom.js";
import { Silence, send } from "./server.js";
import { preview } from "./table.js";

let previewed = null;

export function drawMend(job) {
  $("mend").hidden = !job.suspect;
  const mend = job.suspect ? job.mend : null;
  $("apply").hidden = !mend;
  write($("mend-title"), mend ? "The site has a new design. Here is a mend" : "What now?");
  write(
    $("mend-advice"),
    mend
      ? "The values that this job knows were found in new places. If the rows below look right, mend it: its history is kept."
      : "If the site was only in trouble, run again later. If it has a new design, edit the job: its history is kept.",
  );
  fill($("mends"), mend ? job.mends.map((each) => mendRow(each, job.request)) : []);
  drawPreview(job, mend);
}

function mendRow({ field, selector, right, tried }, { fields = {}, each }) {
  const old = field === null ? each : (fields[field] ?? fields[`${field}[]`]);
  const evidence = make("small", {}, ` right for ${right} of ${tried} known items`);
  return make("li", {}, make("strong", {}, field ?? "Each entry"), " ", difference(old, selector), evidence);
}

// A preview reads the site, so it is asked for once.
async function drawPreview(job, mend) {
  const wanted = mend && JSON.stringify([job.id, job.pass_number, mend]);
  if (wanted === previewed) return;
  previewed = wanted;
  fill($("mend-preview"), mend ? [make("p", {}, "Trying it on the site…")] : []);
  if (!mend) return;
  const answer = await send("POST", `crawls/${job.id}/preview`, mend).catch((error) => error);
  if (wanted !== previewed) return;
  if (answer instanceof Silence) previewed = null;
  const failure = () => [make("p", { className: "error" }, `There is no preview. ${sentence(answer.message)}`)];
  fill($("mend-preview"), answer instanceof Error ? failure() : preview(answer));
}
