// Draws the charts that charts/data.py describes, for the screen and as SVG files.

const SCREEN = {
  ink: "var(--ink)", muted: "var(--muted)", line: "var(--line)", panel: "var(--panel)",
  colours: run.colours.map((_, index) => `var(--c${index})`),
};
const PAPER = { ink: "#111", muted: "#444", line: "#e1e4e9", panel: "#fff", colours: run.colours };
const MARKERS = [
  "M-3.6 0a3.6 3.6 0 1 0 7.2 0a3.6 3.6 0 1 0-7.2 0", "M-3.2-3.2h6.4v6.4h-6.4z", "M0-4.4L4.2 3.2h-8.4z",
  "M0-4.6L4.6 0L0 4.6L-4.6 0z", "M0 4.4L4.2-3.2h-8.4z", "M-4.4 0L3.2-4.2v8.4z",
];
const LETTER = 6.8; // about the width of a character, in pixels

const colour = (look, index) => look.colours[index % look.colours.length];
const secondLap = (index) => index >= MARKERS.length;
const longest = (texts) => Math.max(...texts.map((text) => String(text).length)) * LETTER;
const caption = (x, y, text, fill, anchor = "middle", more = {}) =>
  s("text", { x, y: y + 4, fill, "text-anchor": anchor, ...more }, text);
const rule = (x1, y1, x2, y2, stroke, more = {}) => s("line", { x1, y1, x2, y2, stroke, ...more });
const stroke = (look, index) => ({
  stroke: colour(look, index), "stroke-width": 2, "stroke-dasharray": secondLap(index) ? "5 3" : null,
});

function squeeze(text, pixels) {
  const letters = [...text], most = Math.max(4, Math.round(pixels / LETTER));
  if (letters.length <= most) return text;
  const end = Math.floor(most / 3);
  return `${letters.slice(0, most - end - 1).join("")}…${letters.slice(-end).join("")}`;
}

function scale(ticks, from, to) {
  return (value) => from + ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (to - from);
}

function marker(look, index, x, y) {
  const own = colour(look, index), fill = secondLap(index) ? look.panel : own;
  return s("path", { d: MARKERS[index % MARKERS.length], transform: `translate(${x} ${y})`, fill, stroke: own });
}

const swatch = (look, index, x, y) => [rule(x, y, x + 22, y, null, stroke(look, index)), marker(look, index, x + 11, y)];

/** A marker. On the screen it also tells its figure, and leads to its records. */
function dot(chart, look, index, point, x, y) {
  if (look === PAPER) return marker(look, index, x, y);
  const name = `${point.group.map((value, n) => `${run.by[n]} ${value}`).join(", ")}: ${point.text}`;
  const open = () => showRecords([["measure", chart.measure], ...point.group.map((value, n) => [FIELD + run.by[n], value])]);
  return s(
    "g", { class: "point", role: "button", tabindex: -1, "aria-label": name, click: open },
    s("circle", { cx: x, cy: y, r: 9, fill: "transparent" }), marker(look, index, x, y),
  );
}

/** Runs of neighbours, so that nothing is drawn across a level that has no figure. */
function stretches(points) {
  const found = [];
  for (const point of points.toSorted((a, b) => a.at - b.at)) {
    if (found.at(-1)?.at(-1).at === point.at - 1) found.at(-1).push(point);
    else found.push([point]);
  }
  return found;
}

function curve(chart, look, width, hidden) {
  const left = longest(chart.ticks) + 10, bottom = 200, gap = (width - left - 28) / (chart.places.length - 1);
  const x = (at) => left + 14 + at * gap, y = scale(chart.ticks, bottom, 10);
  const names = chart.places.map((name) => squeeze(name, 80)), every = Math.ceil((longest(names) + 8) / gap);
  const path = (points, key) => points.map((point) => `${x(point.at)},${y(point[key])}`).join(" ");
  const bands = [], lines = [];
  chart.series.forEach(({ points }, index) => {
    if (hidden.has(index)) return;
    const own = colour(look, index);
    for (const band of stretches(points.filter((point) => point.low !== null))) {
      const [first] = band, outline = `${path(band, "high")} ${path(band.toReversed(), "low")}`;
      bands.push(band.length > 1
        ? s("polygon", { class: "band", points: outline, fill: own, opacity: chart.series.length > 3 ? 0.09 : 0.14 })
        : rule(x(first.at), y(first.low), x(first.at), y(first.high), own, { "stroke-width": 8, opacity: 0.2 }));
    }
    lines.push(s("g", { class: "series" },
      stretches(points).map((part) => s("polyline", { points: path(part, "value"), fill: "none", ...stroke(look, index) })),
      points.map((point) => dot(chart, look, index, point, x(point.at), y(point.value)))));
  });
  return [bottom + 42, [
    chart.ticks.map((tick) => [rule(left, y(tick), width, y(tick), look.line), caption(left - 6, y(tick), tick, look.muted, "end")]),
    names.map((name, at) => at % every === 0 && caption(x(at), bottom + 15, name, look.muted)),
    caption((left + width) / 2, bottom + 33, chart.along, look.muted), bands, lines,
  ]];
}

function dots(chart, look, width, hidden) {
  const room = Math.min(longest(chart.places), width * 0.38), lanes = chart.series.length, tall = 16 + 11 * lanes;
  const x = scale(chart.ticks, room + 16, width - 14), bottom = chart.places.length * tall + 20;
  const every = Math.ceil((longest(chart.ticks) + 6) / (x(chart.ticks[1]) - x(chart.ticks[0])));
  return [bottom + 24, [
    caption(0, 8, chart.along, look.muted, "start"),
    chart.ticks.map((tick, n) => [
      rule(x(tick), 20, x(tick), bottom, look.line), n % every === 0 && caption(x(tick), bottom + 12, tick, look.muted)]),
    chart.places.map((name, at) => [
      rule(0, 20 + at * tall, width - 14, 20 + at * tall, look.line),
      caption(0, 20 + (at + 0.5) * tall, squeeze(name, room), look.ink, "start")]),
    chart.series.map(({ points }, index) => !hidden.has(index) && s("g", { class: "series" }, points.map((point) => {
      const y = 20 + point.at * tall + 8 + 11 * (index + 0.5);
      return [
        point.low !== null && rule(x(point.low), y, x(point.high), y, colour(look, index), { "stroke-width": 2, opacity: 0.6 }),
        dot(chart, look, index, point, x(point.value), y),
      ];
    }))),
  ]];
}

function bars(chart, look, width) {
  const totals = chart.series.map(({ counts }) => counts.reduce((a, b) => a + b));
  const sizes = totals.map((total) => `n = ${count(total)}`);
  const room = Math.min(longest([...chart.series.map(({ name }) => name), ...sizes]), width * 0.3);
  // Over bars that are narrower than their labels, the labels stand upright.
  const wide = (width - room - 16) / chart.places.length, upright = wide < 31, above = upright ? 38 : 18;
  const turned = (x, y) => (upright ? `translate(0 -10) rotate(-90 ${x} ${y})` : null);
  const tall = Math.max(above + 20, 216 / totals.length);
  const top = Math.max(...chart.series.map(({ counts }, row) => Math.max(...counts) / totals[row]));
  const x = (at) => room + 8 + at * wide, bottom = tall * totals.length;
  // Ranges are labelled at their borders, single scores under their bars.
  const ranges = chart.places[0].includes("–");
  const names = ranges ? [...chart.places.map((name) => name.split("–")[0]), chart.places.at(-1).split("–")[1]] : chart.places;
  const needed = Math.ceil((longest(names) * 1.15 + 6) / wide);
  const toWhole = names.slice(0, 6).findIndex((name, at) => at > 0 && !name.includes("."));
  const every = needed > 1 ? Math.max(needed, toWhole) : 1; // where not all fit, whole numbers are preferred
  return [bottom + 24, [
    chart.series.map(({ name, counts }, row) => {
      const floor = tall * (row + 1);
      return [
        caption(0, floor - 20, squeeze(name, room), look.ink, "start"),
        caption(0, floor - 6, sizes[row], look.muted, "start", { "font-size": 10.5 }),
        rule(x(0), floor, x(counts.length), floor, look.line),
        counts.map((found, at) => {
          const share = found / totals[row], height = Math.max(1, (share / top) * (tall - above));
          return found > 0 && [
            s("rect", { x: x(at) + wide * 0.07, y: floor - height, width: wide * 0.86, height, rx: 1.5, fill: row ? colour(look, 0) : look.muted },
              s("title", {}, `${name}, score ${chart.places[at]}: ${count(found)} of ${count(totals[row])}`)),
            caption(x(at + 0.5), floor - height - 7, percent(share), look.muted, "middle", { "font-size": 10, transform: turned(x(at + 0.5), floor - height - 7) }),
          ];
        }),
      ];
    }),
    names.map((name, at) => at % every === 0 && caption(x(ranges ? at : at + 0.5), bottom + 13, name, look.muted)),
  ]];
}

const draw = (chart, ...rest) => ({ curve, dots, bars })[chart.kind](chart, ...rest);
const hasLegend = (chart) => chart.kind !== "bars" && chart.series[0].name !== "";

/** The chart alone, on white, with all that is needed to read it. */
function download(chart, hidden) {
  const width = 520, [height, drawn] = draw(chart, PAPER, width, hidden), below = [];
  let x = 0, y = height + 40;
  if (hasLegend(chart)) {
    chart.series.forEach(({ name }, index) => {
      if (hidden.has(index)) return;
      if (x > 0 && x + 28 + longest([name]) > width) [x, y] = [0, y + 18];
      below.push(swatch(PAPER, index, x, y), caption(x + 28, y, name, PAPER.ink, "start"));
      x += 44 + longest([name]);
    });
    y += 20;
  }
  for (const line of [chart.caution, chart.meaning, ...chart.notes].flatMap((note) => note?.match(/\S.{0,83}(?=\s|$)|\S{84}/gu) ?? [])) {
    below.push(caption(0, y, line, PAPER.muted, "start"));
    y += 17;
  }
  const title = `${chart.name}: ${chart.metric}${chart.kind === "bars" ? "" : " (95% CI)"}`;
  const file = s(
    "svg", { viewBox: `-12 0 ${width + 24} ${y}`, width: width + 24, height: y, "font-family": "Helvetica, Arial, sans-serif", "font-size": 12 },
    s("rect", { x: -12, width: width + 24, height: y, fill: PAPER.panel }),
    caption(0, 14, title, PAPER.ink, "start", { "font-weight": "bold" }), s("g", { transform: "translate(0 30)" }, drawn), below,
  );
  save(`${chart.name} ${chart.metric}`.replace(/\W+/g, "-") + ".svg", "image/svg+xml", new XMLSerializer().serializeToString(file));
}

/** A chart is one stop for Tab. The arrow keys go from point to point. */
function movePoint(event) {
  const points = [...event.currentTarget.querySelectorAll(".point")];
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (step) points.at((points.indexOf(event.target) + step) % points.length).focus();
  else if (event.key === "Enter" || event.key === " ") event.target.dispatchEvent(new Event("click"));
  else return;
  event.preventDefault();
}

function chartPanel(chart) {
  const hidden = new Set(), readout = h("p", { class: "readout", "aria-hidden": true });
  const tell = (event) => refill(readout, event.target.closest(".point")?.getAttribute("aria-label"));
  const clear = () => refill(readout);
  const plot = h("div", { class: "plot", mouseover: tell, focusin: tell, mouseleave: clear, focusout: clear, keydown: movePoint });
  const title = `${chart.name}: ${chart.metric}`;
  let width = 0;
  const paint = () => {
    const [height, drawn] = draw(chart, SCREEN, width, hidden);
    const frame = { viewBox: `0 0 ${width} ${height}`, width, height, "font-size": 12, role: "group", "aria-label": title };
    refill(plot, s("svg", frame, drawn), readout).querySelector(".point")?.setAttribute("tabindex", 0);
  };
  new ResizeObserver(() => requestAnimationFrame(() => {
    if (plot.clientWidth === width || !plot.clientWidth) return;
    width = plot.clientWidth;
    paint();
  })).observe(plot);
  const toggle = (index) => (event) => {
    if (!hidden.delete(index)) hidden.add(index);
    event.currentTarget.setAttribute("aria-pressed", !hidden.has(index));
    paint();
  };
  return h("figure", { class: "panel" },
    h("figcaption", {},
      h("h3", {}, title),
      h("button", { click: () => download(chart, hidden), "aria-label": `Download ${title} as SVG` }, "SVG ↓")),
    h("p", { class: "note" }, chart.meaning),
    chart.caution && h("p", { class: "caution" }, chart.caution),
    plot,
    hasLegend(chart) && h("div", { class: "legend" }, chart.series.map(({ name }, index) =>
      h("button", { "aria-pressed": true, click: toggle(index) }, s("svg", { width: 22, height: 12 }, swatch(SCREEN, index, 0, 6)), name))),
    chart.notes.length > 0 && h("p", { class: "note" }, chart.notes.join(" ")),
  );
}
