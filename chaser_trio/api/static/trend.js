// A small chart of a number over time.

import { capital, make, when } from "./dom.js";

const AMOUNT = /^\D{0,8}?(-?\d+(?:[.,'\s]\d{3})*?)(?:[.,](\d{1,2}|\d{4,}))?\D{0,12}$/;

// The number in a text such as "6.75", "£1,299" or "1.299,50 €", or NaN.
function amount(text) {
  if (/^-?\d+(\.\d+)?$/.test(text)) return Number(text);
  const [, whole, fraction = 0] = text.match(AMOUNT) ?? [];
  return Number(`${whole?.replace(/[^\d-]/g, "")}.${fraction}`);
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// A list of the chart, or of nothing if the steps are not numbers. A value holds until the next one.
export function trend(name, steps, until) {
  const points = steps.filter(({ text }) => text).map(({ time, text }) => ({ at: Date.parse(time), text, value: amount(text) }));
  if (points.length < 2 || points.some(({ value }) => Number.isNaN(value))) return [];
  const byValue = points.toSorted((one, other) => one.value - other.value);
  const [low, high] = [byValue[0], byValue.at(-1)];
  const [start, end] = [points[0].at, Math.max(points.at(-1).at, Date.parse(until) || 0)];
  const x = ({ at }) => (100 * (at - start)) / (end - start || 1);
  const y = ({ value }) => 100 - (100 * (value - low.value)) / (high.value - low.value || 1);
  const picture = shape(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${name}, between ${low.text} and ${high.text}` },
    shape("path", { class: "grid", d: "M0 0H100M0 100H100" }),
    shape("path", { class: "line", d: `M0 ${y(points[0])}${points.map((point) => `H${x(point)}V${y(point)}`).join("")}H100` }),
    shape("path", { class: "dots", d: points.map((point) => `M${x(point)} ${y(point)}h0`).join("") }),
  );
  const labels = (tag, className, texts) => make(tag, { className }, ...texts.map((text) => make("span", {}, text)));
  const times = [start, end].map((time) => capital(when(time)));
  return [make("div", { className: "chart trend" }, labels("div", "scale", [high.text, low.text]), picture, labels("p", "axis", times))];
}
