// The buttons that move through a long list. After Last, it stays at the end as the list grows.

import { $, number, write } from "./dom.js";

export class Pager {
  #offset = 0;
  #shown = 0;
  #total = 0;

  constructor(element, size, onMove) {
    this.size = size;
    this.element = element;
    element.append($("pager").content.cloneNode(true));
    element.onclick = ({ target }) => {
      if (!target.name || target.ariaDisabled === "true") return;
      const at = this.offset(this.#total);
      this.#offset = { first: 0, previous: Math.max(at - size, 0), next: at + this.#shown, last: Infinity }[target.name];
      onMove();
      // The new page is read from its first row.
      const list = element.previousElementSibling;
      list.scrollTo(0, 0);
      if (list.getBoundingClientRect().top < 0) element.parentElement.scrollIntoView();
    };
  }

  reset() {
    this.#offset = 0;
  }

  offset(total = this.#total) {
    return this.#offset < total ? this.#offset : Math.max(Math.ceil(total / this.size) - 1, 0) * this.size;
  }

  draw(offset, shown, total) {
    [this.#shown, this.#total] = [shown, total];
    this.element.hidden = shown === total;
    write(this.element.querySelector("span"), `${number(offset + 1)}–${number(offset + shown)} of ${number(total)}`);
    for (const button of this.element.querySelectorAll("button")) {
      button.ariaDisabled = ["first", "previous"].includes(button.name) ? !offset : offset + shown >= total;
    }
  }
}
