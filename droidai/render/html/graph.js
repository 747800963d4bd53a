// A model's graph, read like text: left to right, in lines. A mark's size is the op's compute.

const GRAPH = { width: 640, step: 20, lane: 17, gap: 9, mostLanes: 6 };
const KINDS = {
  "on-accelerator": "accelerator",
  "on-cpu": "CPU",
  dragged: "CPU, because of other ops",
  unplaced: "not known",
};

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

function layOut(nodes) {
  const layers = [];
  let floor = 0;
  nodes.forEach((node, at) => {
    if (at && node.subgraph !== nodes[at - 1].subgraph) floor = layers.length + 1;
    node.depth = Math.max(floor, ...node.sources.map((source) => (source.depth ?? floor) + 1));
    while ((layers[node.depth] ??= []).length >= GRAPH.mostLanes) node.depth++;
    layers[node.depth].push(node);
  });
  const perLine = Math.floor(GRAPH.width / GRAPH.step);
  const step = Math.min(GRAPH.width / Math.min(layers.length, perLine), 2 * GRAPH.step);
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

function edgePath(from, to) {
  if (from.line !== to.line) return `M${from.x} ${from.y}H${GRAPH.width}M0 ${to.y}H${to.x}`;
  const skips = to.depth - from.depth > 1 && from.y === to.y;
  if (skips) return `M${from.x} ${from.y}C${from.x} ${from.y - 18} ${to.x} ${to.y - 18} ${to.x} ${to.y}`;
  return `M${from.x} ${from.y}L${to.x} ${to.y}`;
}

function drawGraph(result) {
  const places = data.shared[result.places];
  const all = data.graphs[result.graph].map(([subgraph, index, type, compute, reads], at) => {
    return { subgraph, index, type, compute, reads, place: places[at] };
  });
  if (all.length !== places.length) return null;
  for (const node of all) node.sources = node.reads.map((at) => all[at]);
  const nodes = all.filter((node) => node.compute > 0); // The others run once, at load.
  if (!nodes.length) return null;
  const height = layOut(nodes);
  const total = nodes.reduce((sum, node) => sum + node.compute, 0);
  const heaviest = nodes.reduce((most, node) => Math.max(most, node.compute), 1);

  const edges = nodes.flatMap((node) => node.sources.filter((from) => from.x).map((from) => edgePath(from, node)));
  const marks = nodes.map((node) => {
    const shape = mark(kindOf(node.place), node.x, node.y, 3.2 + 4 * Math.sqrt(node.compute / heaviest));
    if (String(result.culprit) === String([node.subgraph, node.index])) shape.classList.add("culprit");
    const where = node.place && node.place !== "?" ? `CPU: ${node.place}` : KINDS[kindOf(node.place)];
    return filled(shape, {}, [svg("title", {}, `${node.index} ${node.type}, ${percent(node.compute / total)}, ${where}`)]);
  });
  const legend = Object.entries(KINDS).map(([kind, words]) => {
    const count = nodes.filter((node) => kindOf(node.place) === kind).length;
    return count > 0 && html("span", {}, svg("svg", { viewBox: "0 0 12 12" }, mark(kind, 6, 6, 4)), ` ${count} ${words}`);
  });
  const label = { viewBox: `0 0 ${GRAPH.width} ${height}`, role: "img", "aria-label": "Where each op ran", class: "graph" };
  return [svg("svg", label, svg("path", { class: "edge", d: edges.join("") }), marks), html("div", { class: "legend" }, legend)];
}
