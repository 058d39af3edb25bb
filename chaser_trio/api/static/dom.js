// Small tools for drawing. Text from the web only ever becomes a text node, never markup.

export const $ = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 1 : 0 });
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const sentence = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const cut = (text, most) => (text.length > most ? `${text.slice(0, most)}… ` : text);
export const asText = (value, indent) =>
  typeof value === "string" ? value : (JSON.stringify(value ?? undefined, null, indent) ?? "");

// "today, 09:30", "tomorrow, 06:00" or "Dec 24, 09:30", in the reader's zone.
export function when(time) {
  const [date, now] = [new Date(time), new Date()];
  const days = Math.round((new Date(time).setHours(0, 0, 0, 0) - new Date().setHours(0, 0, 0, 0)) / 86_400_000);
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  const day = ["yesterday", "today", "tomorrow"][days + 1] ?? date.toLocaleDateString([], { year, month: "short", day: "numeric" });
  return `${day}, ${date.toLocaleTimeString([], { timeStyle: "short" })}`;
}

export function duration(seconds) {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  if (hours) return `${hours} h ${minutes} min`;
  return `${minutes ? `${minutes} min ` : ""}${Math.floor(seconds % 60)} s`;
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return `${number(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const definitions = (pairs) => pairs.map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value)));

// What has not changed is left alone, so that it keeps its focus and selection, and is not read out again.
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function fill(parent, children) {
  while (parent.children.length > children.length) parent.lastElementChild.remove();
  children.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
}

export function badge(element, status) {
  write(element, status);
  element.dataset.status = status;
  return element;
}

export function say(element, text) {
  delete element.dataset.outage;
  write(element, text);
  element.hidden = !text;
}

// Runs one action at a time for the controls in `group`. They are not `disabled`, which would take the focus away.
export async function once(group, action) {
  if (group.ariaBusy) return;
  group.ariaBusy = "true";
  await action().finally(() => (group.ariaBusy = null));
}
