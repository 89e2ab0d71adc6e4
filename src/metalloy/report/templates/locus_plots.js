// The regional, forest and leave-one-out plots of a locus, as SVG. Users' names go in as text nodes.
const study = JSON.parse(document.getElementById("loci-data").textContent);
const WIDTH = 360, TOP = 28, RIGHT = 14, BOTTOM = 38, ROW = 16, Z_95 = 1.96;

async function unpackLocus(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(text).json();
}

function add(parent, tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function shortened(name, longest) {
  return name.length > longest ? name.slice(0, longest - 1) + "…" : name;
}

function scale(low, high, from, to) {
  const place = (value) => +(from + ((value - low) / (high - low)) * (to - from)).toFixed(1);
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => (high - low) / size <= 5);
  place.ticks = [];
  for (let index = Math.ceil(low / step); index * step <= high; index++) {
    place.ticks.push(+(index * step).toPrecision(10));
  }
  return place;
}

// An empty plot with its title and x axis. `floor` is the height at which that axis runs.
function frame(parent, title, floor, left, x, xLabel) {
  const svg = add(parent, "svg", { viewBox: `0 0 ${WIDTH} ${floor + BOTTOM}`, role: "img", "aria-label": title });
  const middle = (left + WIDTH - RIGHT) / 2;
  add(svg, "text", { x: middle, y: 14, class: "heading" }, title);
  add(svg, "line", { x1: left, x2: WIDTH - RIGHT, y1: floor, y2: floor });
  for (const tick of x.ticks) {
    add(svg, "line", { x1: x(tick), x2: x(tick), y1: floor, y2: floor + 4 });
    add(svg, "text", { x: x(tick), y: floor + 16 }, tick);
  }
  add(svg, "text", { x: middle, y: floor + 32 }, xLabel);
  return svg;
}

function diamond(svg, x, y, attributes) {
  return add(svg, "path", { d: `M${x - 5} ${y}l5 -5l5 5l-5 5z`, ...attributes });
}

function drawRegion(parent, locus) {
  if (!locus.steps.length) return;
  let position = 0;
  const megabases = locus.steps.map((step) => (position += step) / 1e6);
  const margin = Math.max(0.03 * (megabases.at(-1) - megabases[0]), 0.005);
  const left = 48, floor = 220, leadLogP = locus.pooled[2];
  const x = scale(megabases[0] - margin, megabases.at(-1) + margin, left, WIDTH - RIGHT);
  const y = scale(0, 1.06 * leadLogP, floor, TOP);
  const svg = frame(parent, "Region", floor, left, x, `Chromosome ${shortened(locus.chromosome, 24)}, Mb`);
  add(svg, "line", { x1: left, x2: left, y1: TOP, y2: floor });
  for (const tick of y.ticks) add(svg, "text", { x: left - 5, y: y(tick) + 4, class: "end" }, tick);
  add(svg, "text", { transform: `translate(12 ${(TOP + floor) / 2}) rotate(-90)` }, "−log₁₀ p");
  const line = y(study.threshold);
  add(svg, "line", { x1: left, x2: WIDTH - RIGHT, y1: line, y2: line, class: "dashed" });
  const paths = { other: "", strong: "" };
  locus.hundredths.forEach((hundredths, index) => {
    const logP = hundredths / 100;
    paths[logP >= study.threshold ? "strong" : "other"] += `M${x(megabases[index])} ${y(logP)}h0`;
  });
  for (const [kind, d] of Object.entries(paths)) add(svg, "path", { d, class: `points ${kind}` });
  add(diamond(svg, x(locus.position / 1e6), y(leadLogP), {}), "title", {}, locus.name);
}

function drawForest(parent, title, locus, [betas, errors, logPs]) {
  const rows = study.cohorts.map((name, index) => [name, betas[index], errors[index], logPs[index]]);
  rows.push(["All cohorts", ...locus.pooled]);
  const known = ([, beta, error]) => beta !== null && error !== null;
  const ends = rows.filter(known).flatMap(([, beta, error]) => [beta - Z_95 * error, beta + Z_95 * error]);
  if (!ends.length) return;
  const low = Math.min(0, ...ends), high = Math.max(0, ...ends), margin = 0.04 * (high - low);
  const left = 112, floor = TOP + ROW * rows.length + 4;
  const x = scale(low - margin, high + margin, left, WIDTH - RIGHT);
  const allele = shortened(locus.allele ?? "the effect allele", 18);
  const svg = frame(parent, title, floor, left, x, `${study.effect} of ${allele}, 95% interval`);
  add(svg, "line", { x1: x(0), x2: x(0), y1: TOP, y2: floor });
  if (known(rows.at(-1))) {
    const pooled = x(locus.pooled[0]);
    add(svg, "line", { x1: pooled, x2: pooled, y1: TOP, y2: floor, class: "strong dashed" });
  }
  rows.forEach((row, index) => {
    const [name, beta, error, logP] = row;
    const y = TOP + ROW * (index + 0.5), group = add(svg, "g", {}), last = index === rows.length - 1;
    const figures = known(row) ? `${beta} (SE ${error})${logP === null ? "" : `, −log₁₀ p ${logP}`}` : "no estimate";
    add(group, "title", {}, `${name}: ${figures}`);
    add(group, "text", { x: left - 6, y: y + 4, class: "end" }, shortened(name, 14));
    if (!known(row)) return;
    const kind = last ? "strong" : "other";
    add(group, "line", { x1: x(beta - Z_95 * error), x2: x(beta + Z_95 * error), y1: y, y2: y, class: kind });
    if (last) diamond(group, x(beta), y, { class: kind });
    else add(group, "rect", { x: x(beta) - 2.5, y: y - 2.5, width: 5, height: 5, class: kind });
  });
}

async function showLocus(number) {
  const packed = study.loci[number - 1];
  const locus = packed && (await unpackLocus(packed));
  const plots = document.getElementById("locus-plots");
  plots.replaceChildren();
  document.getElementById("locus-title").textContent = `Locus ${number}: ${locus ? locus.name : "no plots in this file"}`;
  if (!locus) return;
  drawRegion(plots, locus);
  drawForest(plots, "Each cohort", locus, locus.own);
  drawForest(plots, "Without each cohort", locus, locus.without);
}
