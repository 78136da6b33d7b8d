// Starts the report.

refill(document.querySelector(".charts"), run.charts.map(chartPanel));
document.querySelector('a[href="#charts"]').hidden = !run.charts.length;
startBrowser();

for (const button of document.querySelectorAll("[data-status], [data-flag]")) {
  button.addEventListener("click", () => showRecords(Object.entries(button.dataset)));
}

// The address holds the filters, so the links at the top only scroll.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.hash).scrollIntoView();
  });
}

shortcuts.set("/", () => {
  byId("records").scrollIntoView();
  controls.search.focus({ preventScroll: true });
});
