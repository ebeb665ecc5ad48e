// Sorting, folding, zooming and paging. The page is complete without any of them.
"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function button(text, onclick, className = "control") {
  return Object.assign(document.createElement("button"), { textContent: text, onclick, className });
}

for (const table of all("table.costs")) {
  const body = table.tBodies[0];
  for (const heading of all("th[data-sort]", table)) {
    const value = (row) => Number(row.cells[heading.cellIndex].dataset.value);
    const sort = () => {
      body.append(...[...body.rows].sort((a, b) => value(b) - value(a)));
      for (const other of all("th", table)) other.ariaSort = other === heading ? "descending" : null;
    };
    heading.replaceChildren(button(heading.textContent, sort, ""));
  }
  if (body.rows.length > 12) {
    const label = `Show all ${body.rows.length}`;
    const toggle = button(label, () => {
      toggle.textContent = table.classList.toggle("folded") ? label : "Show the first 10";
    });
    table.classList.add("folded");
    table.parentElement.after(toggle);
  }
}

document.querySelector(".flame")?.addEventListener("click", ({ target }) => {
  const chosen = target.closest("button");
  if (chosen) {
    for (const frame of all(".frame")) frame.classList.toggle("zoomed", frame.contains(chosen));
  }
});

const sheets = all(".sheet");
if (sheets.length > 1) {
  let current = 0;
  const place = document.createElement("span");
  const earlier = button("← Earlier", () => turn(-1));
  const later = button("Later →", () => turn(1));
  const turn = (step) => {
    current += step;
    sheets.forEach((sheet, index) => (sheet.hidden = index !== current));
    place.textContent = `${current + 1} of ${sheets.length}`;
    earlier.disabled = current === 0;
    later.disabled = current === sheets.length - 1;
  };
  const pager = Object.assign(document.createElement("span"), { className: "pager" });
  pager.append(earlier, place, later);
  document.querySelector("#pipeline .heading").append(pager);
  turn(0);
}

function centre(row) {
  const box = row.closest(".scroll");
  box.scrollTop = row.offsetTop - box.clientHeight / 2;
}

for (const listing of all(".listing")) {
  const start = () => centre(listing.querySelector(".chosen") ?? listing.querySelector(".hottest"));
  listing.addEventListener("toggle", () => listing.open && start());
  if (listing.open) start();
}

// In a notebook's frame, a link to an anchor would load the notebook itself.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link) return;
  event.preventDefault();
  const target = document.getElementById(link.getAttribute("href").slice(1));
  const listing = target.closest(".listing");
  if (listing) {
    for (const row of all(".chosen")) row.classList.remove("chosen");
    target.classList.add("chosen");
    for (const fold of all("details")) fold.open ||= fold.contains(target);
    centre(target);
  }
  (listing ?? target).scrollIntoView();
});
