// Starts the page.

refill(document.querySelector(".charts"), run.charts.map(chartPanel));
document.querySelector('a[href="#charts"]').hidden = !run.charts.length;
startBrowser();

for (const button of document.querySelectorAll("[data-status]")) {
  button.addEventListener("click", () => showRecords(button.dataset));
}

byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === controls.search) return;
  event.preventDefault();
  byId("records").scrollIntoView();
  controls.search.focus({ preventScroll: true });
});
