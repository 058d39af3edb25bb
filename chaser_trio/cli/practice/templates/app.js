// Draws one page of the API, and the next when the last card is scrolled into view.
async function show(url) {
  const page = await (await fetch(url)).json();
  const shelf = document.querySelector("#app");
  for (const book of page.books) {
    const card = document.querySelector("template").content.firstChild.cloneNode(true);
    Object.assign(card.querySelector("a"), { href: book.url, textContent: book.title });
    card.dataset.price = card.querySelector(".price").textContent = book.price.toFixed(2);
    shelf.append(card);
  }
  if (!page.next) return;
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    show(page.next);
  });
  watcher.observe(shelf.lastChild);
}

show("/api/books");
