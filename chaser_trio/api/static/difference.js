// Shows what has changed in a value: the old and the new side by side, with a little of what has stayed.

import { asText, cut, make } from "./dom.js";

const CONTEXT_WORDS = 10; // with the spaces between them
const SHORT = 24; // characters, up to which a value is shown whole on both sides
const PART = 160; // characters of a changed part that a brief difference shows

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const words = (text) => Array.from(segmenter.segment(text), ({ segment }) => segment);

function sharedStart(one, other) {
  const index = one.findIndex((word, at) => word !== other[at]);
  return index < 0 ? one.length : index;
}

export function difference(before, after, { brief = false } = {}) {
  const [old, now] = [asText(before), asText(after)];
  if (!old || !now || Math.max(old.length, now.length) <= SHORT) {
    const part = (text) => cut(text, brief ? PART : Infinity) || "nothing";
    return make("span", {}, make("del", {}, part(old)), " → ", make("ins", {}, part(now)));
  }
  const [removed, added] = [words(old), words(now)];
  const start = removed.splice(0, sharedStart(removed, added));
  added.splice(0, start.length);
  const end = removed.splice(removed.length - sharedStart(removed.toReversed(), added.toReversed()));
  added.splice(added.length - end.length);
  if (brief && start.length > CONTEXT_WORDS) start.splice(0, start.length - CONTEXT_WORDS, "… ");
  if (brief && end.length > CONTEXT_WORDS) end.splice(CONTEXT_WORDS, Infinity, " …");
  const marked = (tag, part) => (part.length ? [make(tag, {}, cut(part.join(""), brief ? PART : Infinity))] : []);
  return make("span", {}, start.join(""), ...marked("del", removed), ...marked("ins", added), end.join(""));
}
