// Hands the view's charts to Plotly. Each series has a marker or dashes of its own, beside its colour.
"use strict";

const MARKERS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x", "star", "triangle-left", "triangle-right"];
const DASHES = ["solid", "dash", "dot", "dashdot"];
const MOST_NAMED_ROWS = 40;
const LONGEST_ROW_NAME = 20;

/** In a report the library comes last, so that all else shows while it is read. */
let turn = new Promise((resolve) => addEventListener("load", resolve));
/** Charts are drawn one to a frame, so that each shows as soon as it is ready. */
const nextTurn = () => (turn = turn.then(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))));

/** Plotly reads some tags in any text, links among them. */
const literal = (text) => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function chartCard(chart) {
  const rows = chart.rows.length;
  const legend = chart.series.length * (innerWidth < 600 ? 20 : 9);
  const height = chart.kind === "timeline" ? 110 + Math.min(rows * 28, rows > MOST_NAMED_ROWS ? 420 : 720) : 330 + legend;
  const plot = el("div", { style: `height:${height}px`, role: "group", "aria-label": chart.title });
  const config = {
    displaylogo: false,
    modeBarButtons: [["toImage", "zoomIn2d", "zoomOut2d", "resetScale2d"]],
    showSendToCloud: false,
    showTips: false,
  };
  async function draw() {
    await nextTurn();
    Plotly.newPlot(plot, chart.series.map((series, n) => trace(chart, series, n)), frame(chart, plot.clientWidth, height), config);
  }
  // A chart is drawn when it comes into sight, so that many of them do not hold up the first.
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    whenRestyled(plot, draw);
  });
  watcher.observe(plot);
  return el(`figure.card.${chart.kind}`, {}, el("figcaption", {}, el("h2", {}, chart.title), el("p.soft", {}, chart.caption)), plot);
}

function trace(chart, { name, x, y, until = [], notes = [] }, n) {
  const colours = theme();
  const color = blend(DATA.colours[n % DATA.colours.length], "#ffffff", DARK.matches ? 0.8 : 1);
  if (chart.kind === "timeline") {
    const isSparse = chart.rows.length <= MOST_NAMED_ROWS;
    const edge = { color: colours.card, width: isSparse ? 1 : 0 };
    const waiting = { width: isSparse ? 0.15 : 0.4, marker: { color: colours.foreign } };
    const running = { width: isSparse ? 0.7 : 1, marker: { color: DARK.matches ? DATA.colours[4] : DATA.colours[0], line: edge } };
    const lengths = until.map((end, item) => end - x[item]);
    return { type: "bar", orientation: "h", name, base: x, x: lengths, y, hovertext: notes.map(literal), hoverinfo: "text", ...(n ? running : waiting) };
  }
  return {
    type: "scatter",
    name: literal(name),
    x,
    y,
    mode: { steps: "lines", lines: "lines+markers", points: "markers" }[chart.kind],
    line: { color, width: 2, dash: DASHES[n % DASHES.length], shape: chart.kind === "steps" ? "hv" : "linear" },
    marker: { color, size: chart.kind === "points" ? 13 : 8, symbol: MARKERS[n % MARKERS.length], line: { color: colours.card, width: 1 } },
    cliponaxis: false,
  };
}

/** Ticks at 1, 2 and 5, or over a wide range at 1 alone, written out in full. */
function logarithmic(values) {
  const [low, high] = [Math.min(...values) / 1.5, Math.max(...values) * 1.5].map(Math.log10);
  const steps = high - low > 2.5 ? [1] : [1, 2, 5];
  const tickvals = range(Math.floor(low), Math.ceil(high) + 1).flatMap((power) => steps.map((step) => Number(`${step}e${power}`)));
  return { type: "log", range: [low, high], tickvals, ticktext: tickvals.map((value) => (value < 1 ? `${value}` : number(value))) };
}

function frame(chart, width, height) {
  const colours = theme();
  const axis = (title, isLog, values) => ({
    title: { text: title, standoff: 8 },
    ...(isLog ? logarithmic(values) : { type: "linear", rangemode: "tozero" }),
    ticklabelstandoff: 4,
    ...(chart.kind === "steps" && values === ys && Math.max(...ys) <= 4 && { dtick: 1 }),
    gridcolor: colours.free,
    zerolinecolor: colours.line,
    automargin: true,
    hoverformat: ",.4~r",
  });
  const [xs, ys] = ["x", "y"].map((key) => chart.series.flatMap((series) => series[key]));
  const named = chart.rows.length <= MOST_NAMED_ROWS ? chart.rows : [];
  const rows = {
    tickvals: range(0, named.length),
    ticktext: named.map((name) => literal(name.length > LONGEST_ROW_NAME ? `…${name.slice(1 - LONGEST_ROW_NAME)}` : name)),
    range: [chart.rows.length - 0.4, -0.6],
    ticklabelstandoff: 6,
    showgrid: false,
    zeroline: false,
    automargin: true,
  };
  return {
    width,
    height,
    margin: { l: 8, r: 12, t: 30, b: 8 },
    paper_bgcolor: colours.card,
    plot_bgcolor: colours.card,
    font: { family: FONT, size: 12, color: colours.ink },
    xaxis: { ...axis(chart.x_label, chart.log_x, xs), ...(chart.x_end && { range: [0, 1.01 * chart.x_end] }) },
    yaxis: chart.kind === "timeline" ? rows : axis(chart.y_label, chart.log_y, ys),
    barmode: "overlay",
    showlegend: chart.series.length > 1,
    legend: { orientation: "h", yanchor: "bottom", y: 1.03, x: 0, maxheight: 0.45 },
    modebar: { orientation: "v", bgcolor: colours.card, color: colours.soft, activecolor: colours.ink },
    hoverlabel: { namelength: -1 },
  };
}
