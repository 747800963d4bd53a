// A model's graph, read like text: left to right, in lines. A mark's size is the op's compute.

const GRAPH = { step: 22, lane: 22, gap: 8, mostLanes: 6 };
const KINDS = {
  "on-accelerator": "accelerator",
  "on-cpu": "CPU",
  dragged: "CPU, because of other ops",
  unplaced: "not known",
};

const REASONS = {
  cpu: "On the CPU",
  constant: "Runs once, at load",
  partition_limit: "Over the partition limit",
  all_or_nothing: "Dropped over other ops",
  unsupported_op: "Refused",
  hal_version_mismatch: "Needs a newer HAL",
  dynamic_shape: "Dynamic shape",
  folded: "Folded into an op on the CPU",
  by_design: "Left to the CPU on purpose",
  "?": "Its place is not known",
};
const reasonText = (place) => REASONS[place] ?? spaced(place);

function kindOf(place) {
  if (place === "") return "on-accelerator";
  if (place === "?") return "unplaced";
  return place === "partition_limit" || place === "all_or_nothing" ? "dragged" : "on-cpu";
}

// Shapes differ as well as colours, for readers who cannot tell those apart.
function mark(kind, x, y, radius) {
  if (kind === "on-accelerator" || kind === "unplaced") return svg("circle", { class: kind, cx: x, cy: y, r: radius });
  const square = { x: x - radius, y: y - radius, width: 2 * radius, height: 2 * radius };
  return svg("rect", { class: kind, ...square, ...(kind === "dragged" && { transform: `rotate(45 ${x} ${y})` }) });
}

function layOut(nodes, width) {
  const layers = [];
  let floor = 0;
  nodes.forEach((node, at) => {
    if (at && node.subgraph !== nodes[at - 1].subgraph) floor = layers.length + 1;
    node.depth = Math.max(floor, ...node.sources.map((source) => (source.depth ?? floor) + 1));
    while ((layers[node.depth] ??= []).length >= GRAPH.mostLanes) node.depth++;
    layers[node.depth].push(node);
  });
  const perLine = Math.max(Math.floor(width / GRAPH.step), 1);
  const step = Math.min(width / Math.min(layers.length, perLine), 2 * GRAPH.step);
  let top = GRAPH.gap;
  for (let first = 0; first < layers.length; first += perLine) {
    const line = Array.from(layers.slice(first, first + perLine), (layer) => layer ?? []);
    line.forEach((layer, column) =>
      layer.forEach((node, lane) => {
        Object.assign(node, { line: first, x: (column + 0.5) * step, y: top + (lane + 0.5) * GRAPH.lane });
      }),
    );
    top += Math.max(...line.map((layer) => layer.length)) * GRAPH.lane + GRAPH.gap;
  }
  return top;
}

function edgePath(from, to, width) {
  if (from.line !== to.line) return `M${from.x} ${from.y}H${width}M0 ${to.y}H${to.x}`;
  const skips = to.depth - from.depth > 1 && from.y === to.y;
  if (skips) return `M${from.x} ${from.y}C${from.x} ${from.y - 18} ${to.x} ${to.y - 18} ${to.x} ${to.y}`;
  return `M${from.x} ${from.y}L${to.x} ${to.y}`;
}

function opsOf(result) {
  const places = data.shared[result.places];
  const ops = data.graphs[result.graph].map(([subgraph, index, type, compute, reads], at) => {
    const name = `${subgraph ? `${subgraph}:` : ""}${index} ${type}`;
    const isCulprit = String(result.culprit) === String([subgraph, index]);
    return { at, subgraph, name, type, compute, reads, isCulprit, place: places[at], ms: result.opTimes[at] };
  });
  return ops.length === places.length ? ops : [];
}

// The graph, and beside it a row for each op that is not simply accelerated. Choosing either shows the other.
function describeOps(result, width) {
  const ops = opsOf(result);
  for (const op of ops) op.sources = op.reads.map((at) => ops[at]);
  const nodes = ops.filter((op) => op.compute > 0); // The others run once, at load.
  if (!nodes.length) return null;
  const total = nodes.reduce((sum, node) => sum + node.compute, 0);
  const listed = ops.filter((op) => op.place || op.isCulprit).sort((a, b) => (a.place === "constant") - (b.place === "constant"));
  const isBeside = listed.length > 0 && width >= 620;
  const why = (op) => [op.isCulprit && "The first op that goes wrong", op.place && reasonText(op.place)].filter(Boolean).join(". ");
  const told = (op) => [op.name, `${percent(op.compute / total)} of the compute`, why(op) || "on the accelerator"].join(", ");
  const graph = drawGraph(nodes, isBeside ? Math.floor(width * 0.32) : width, told);
  const rows = listed.map((op) => [html("button", { "data-op": op.at }, op.name), why(op), ms(op.ms)]);
  const list = rows.length > 0 && table([counted(rows.length, "op"), "Why", "CPU time"], rows, { class: "op-list" });
  const caption = html("p", { class: "caption quiet", "aria-live": "polite" });
  const left = html("div", {}, graph, drawLegend(nodes, result), caption);
  const whole = html("div", { class: isBeside ? "ops beside" : "ops" }, left, list && html("div", { class: "scroll" }, list));

  function choose(event) {
    const chosen = event.target.closest("[data-op]") ?? event.target.closest("tr")?.querySelector("[data-op]");
    if (!chosen) return;
    for (const each of whole.querySelectorAll(".chosen")) each.classList.remove("chosen");
    for (const each of whole.querySelectorAll(`[data-op="${chosen.dataset.op}"]`)) (each.closest("tr") ?? each).classList.add("chosen");
    caption.textContent = told(ops[chosen.dataset.op]);
    const row = whole.querySelector("tr.chosen");
    if (row && graph.contains(chosen)) row.closest(".scroll").scrollTop = row.offsetTop - row.offsetHeight * 2;
  }
  for (const name of ["click", "focusin"]) whole.addEventListener(name, choose);
  return whole;
}

function drawGraph(nodes, width, told) {
  const height = layOut(nodes, width);
  const heaviest = nodes.reduce((most, node) => Math.max(most, node.compute), 1);
  const edges = nodes.flatMap((node) => node.sources.filter((from) => from.x).map((from) => edgePath(from, node, width)));
  const marks = nodes.map((node) => {
    const shape = mark(kindOf(node.place), node.x, node.y, 4 + 4 * Math.sqrt(node.compute / heaviest));
    if (node.isCulprit) shape.classList.add("culprit");
    return filled(shape, { "data-op": node.at }, [svg("title", {}, told(node))]);
  });
  const label = { viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": "Where each op ran", class: "graph" };
  return svg("svg", label, svg("path", { class: "edge", d: edges.join("") }), marks);
}

function drawLegend(nodes, result) {
  const entries = Object.entries(KINDS).map(([kind, words]) => {
    const count = nodes.filter((node) => kindOf(node.place) === kind).length;
    const symbol = svg("svg", { viewBox: "0 0 12 12" }, mark(kind, 6, 6, 4));
    return count > 0 && html("span", {}, symbol, ` ${count} ${result.verdict === "failed" ? "placed on " : ""}${words}`);
  });
  return html("div", { class: "legend" }, entries);
}
