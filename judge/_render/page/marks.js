// A response with its sentences marked, the chosen sentence, and the context with its evidence.
// Offsets count code points, as Python does. A label is told by its sign and its underline, not by colour alone.

const SIGNS = new Map([["supported", "✓"], ["unsupported", "?"], ["contradicted", "✗"]]);
const signOf = (span) => SIGNS.get(span.label) ?? "•";
const kindOf = (span) => (SIGNS.has(span.label) ? span.label : "other");
const textOf = (text, { start, end }) => [...text].slice(start, end).join("");

/** The surest of the spans that are not supported. */
const worstOf = (spans) =>
  spans.filter(({ label }) => label !== "supported").sort((a, b) => (b.probability ?? 1) - (a.probability ?? 1))[0];

/** Splits the text wherever a part starts or ends. `wrap` gets each marked piece, and the parts that cover it. */
function pieces(text, parts, wrap) {
  if (!parts.length) return text;
  const letters = [...text];
  const borders = [...new Set([0, letters.length, ...parts.flatMap(({ start, end }) => [start, end])])].sort((a, b) => a - b);
  return borders.slice(1).map((end, n) => {
    const piece = letters.slice(borders[n], end).join(""), over = parts.filter((part) => part.start < end && part.end > borders[n]);
    return over.length ? wrap(piece, over, borders[n], end) : piece;
  });
}

/** The response with the words that rules have quoted. */
function quoted(entry) {
  const parts = Object.entries(entry.marks ?? {}).flatMap(([name, marks]) => (marks.quoted ? [{ ...marks.spans[0], name }] : []));
  return pieces(entry.record.response, parts, (text, over) => h("mark", {
    class: over.some(({ name }) => entry.scores[name].flag) ? "flagged" : null, title: `Evidence for ${over.map(({ name }) => name).join(", ")}`,
  }, text));
}

function contextOf(entry, evidence = []) {
  const chunks = entry.chunks ?? [], missing = (entry.chunk_count ?? 0) - chunks.length;
  const chunk = ([number, text]) => h("p", { class: "text chunk" },
    entry.chunk_count > 1 && h("small", {}, `[${number + 1}] `),
    pieces(text, evidence.filter((piece) => piece.chunk === number), (piece, over) =>
      h("mark", { class: over.some(({ chosen }) => chosen) ? "evidence chosen" : "evidence" }, piece)));
  return [chunks.map(chunk), missing > 0 && h("p", { class: "note" }, `Left out: ${plural(missing, "chunk")}.`)];
}

/** What the system and the user have said, which is evidence too. Many systems paste what they retrieved there. */
function statedIn(entry) {
  const turns = (entry.turns?.history ?? []).filter(([role, text]) => ["system", "user"].includes(role) && text);
  const asked = !entry.chunk_count && entry.record.question ? [["question", asText(entry.record.question)]] : [];
  return [...turns, ...asked];
}

const segments = (text, granularity) => [...new Intl.Segmenter(undefined, { granularity }).segment(text)];
const wordsOf = (text) => new Set(segments(text.toLowerCase(), "word").filter((part) => part.isWordLike).map((part) => part.segment));

/** A score's evidence points only into the context. So this finds the stated sentence that has most of a claim's words. */
function closest(stated, claim) {
  const words = [...wordsOf(claim)], letters = (some) => some.join("").length;
  let best = null, most = letters(words) / 3;
  stated.forEach(([, text], turn) => {
    for (const { segment, index } of segments(text, "sentence")) {
      const own = wordsOf(segment), shared = letters(words.filter((word) => own.has(word)));
      if (shared <= most || /[?？]\s*$/.test(segment)) continue;
      const start = [...text.slice(0, index)].length;
      [best, most] = [{ turn, start, end: start + [...segment.trimEnd()].length }, shared];
    }
  });
  return best;
}

const statedOf = (stated, near) => stated.map(([role, text], turn) =>
  h("p", { class: "text chunk" }, h("small", {}, `[${role}] `),
    pieces(text, near?.turn === turn ? [near] : [], (piece) => h("mark", { class: "evidence chosen" }, piece))));

function scrollToChosen() {
  for (const box of byId("detail").querySelectorAll(".box")) {
    const mark = box.querySelector(".chosen");
    const hidden = mark && (mark.offsetTop < box.scrollTop || mark.offsetTop + mark.offsetHeight > box.scrollTop + box.clientHeight);
    if (hidden) box.scrollTop = mark.offsetTop - 24;
  }
}

function sentence(entry, span, near, place, total, step) {
  const chunks = new Map(entry.chunks), evidence = span.evidence ?? [];
  return [
    h("div", { class: "line" },
      h("span", {}, pill(kindOf(span), `${signOf(span)} ${span.label}`), " ",
        typeof span.probability === "number" && h("small", {}, `probability that it is not supported: ${percent(span.probability)}`)),
      total > 1 && [
        h("button", { "aria-label": "Previous sentence", click: () => step(-1) }, "‹"), h("small", {}, `${place + 1} of ${count(total)}`),
        h("button", { "aria-label": "Next sentence", click: () => step(1) }, "›"),
      ]),
    h("p", { class: "text said" }, textOf(entry.record.response, span)),
    span.reasoning && h("p", { class: "text" }, asText(span.reasoning)),
    evidence.length > 0 && h("h4", {}, "Checked against"),
    evidence.map((piece) => h("blockquote", { class: "text" }, entry.chunk_count > 1 && `[${piece.chunk + 1}] `, textOf(chunks.get(piece.chunk), piece))),
    near && [h("h4", {}, "No evidence is stored. The closest words in the conversation"), h("blockquote", { class: "text" }, near)],
    !near && !evidence.length && !span.left_out && !span.stray && h("p", { class: "note" }, "No evidence is given for it."),
    span.left_out > 0 && h("p", { class: "note" }, `Left out, to keep the page small: ${plural(span.left_out, "piece")} of evidence.`),
    span.stray > 0 && h("p", { class: "note" }, `Outside the context: ${plural(span.stray, "piece")} of evidence.`),
  ];
}

/** The marked response with its chosen sentence, and the context. The surest fault is chosen at first. */
function sentences(entry, marks, name) {
  const { spans } = marks, panel = h("div", { class: "sentence", "aria-live": "polite" }), context = h("div", { class: "box", tabindex: 0 });
  const covering = new Map(), stated = statedIn(entry);
  let chosen;
  const choose = (span) => {
    const pressed = [...panel.querySelectorAll("button")].indexOf(document.activeElement);
    const near = span.evidence?.length || span.left_out ? null : closest(stated, textOf(entry.record.response, span));
    chosen = span;
    for (const [mark, over] of covering) mark.setAttribute("aria-pressed", mark.classList.toggle("chosen", over.includes(span)));
    refill(panel, sentence(entry, span, near && textOf(stated[near.turn][1], near), spans.indexOf(span), spans.length, step)).querySelectorAll("button")[pressed]?.focus();
    refill(context, contextOf(entry, spans.flatMap((each) => (each.evidence ?? []).map((piece) => ({ ...piece, chosen: each === span })))), statedOf(stated, near));
    scrollToChosen();
  };
  const step = (by) => choose(spans.at((spans.indexOf(chosen) + by) % spans.length));
  const response = pieces(entry.record.response ?? "", spans, (text, over, start, end) => {
    // Where spans overlap, the worst gives the look, and each click goes on to the next.
    const shown = worstOf(over) ?? over[0], click = () => choose(over.includes(chosen) ? over[(over.indexOf(chosen) + 1) % over.length] : shown);
    const signs = over.filter((span) => span.end === end && span.label !== "supported").map(signOf).join("");
    const keydown = (event) => (event.key === "Enter" || event.key === " ") && (event.preventDefault(), click());
    const title = over.map(({ label }) => label).join(", ");
    const mark = h("mark", { class: `span ${kindOf(shown)}`, role: "button", tabindex: 0, title, "data-sign": signs || null, click, keydown }, text);
    covering.set(mark, over);
    return mark;
  });
  if (spans.length) choose(worstOf(spans) ?? spans[0]);
  else refill(context, contextOf(entry), statedOf(stated));
  const legend = [...Map.groupBy(spans, ({ label }) => label).values()].map((own) =>
    h("mark", { class: `key ${kindOf(own[0])}` }, `${signOf(own[0])} ${count(own.length)} ${own[0].label}`));
  return [
    h("div", {}, h("div", { class: "line" }, h("h4", {}, `Response, as marked by ${name}`), legend), h("p", { class: "text box response" }, response)),
    marks.left_out > 0 && h("p", { class: "note" }, `Not marked, to keep the page small: ${plural(marks.left_out, "span")}, the least doubtful.`),
    marks.stray > 0 && h("p", { class: "note" }, `Empty or outside the response, and not marked: ${plural(marks.stray, "span")}.`),
    spans.length > 0 && panel,
    h("div", {},
      h("h4", {}, !stated.length ? "Context" : entry.chunk_count ? "Context, and what the system and the user said" : "What the system and the user said"),
      entry.chunk_count || stated.length ? context : h("p", { class: "note" }, "The record has no context.")),
  ];
}

onOpenRecord("s", () => document.querySelectorAll('[aria-label="Next sentence"]').forEach((button) => button.click()));
