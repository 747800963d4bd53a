// Every timed inference as a histogram on a logarithmic scale, with a dot for each process's median.

const CHART = { width: 640, bars: 56, top: 24, margin: 30 };

function drawLatency(latency) {
  const [least, most] = latency.range;
  const span = Math.log(most / least) || 1;
  const inner = CHART.width - 2 * CHART.margin;
  const xOf = (value) => CHART.margin + (inner * Math.log(value / least)) / span;
  const base = CHART.top + CHART.bars;
  const tallest = Math.max(...latency.histogram);
  const width = inner / latency.histogram.length;

  const bars = latency.histogram.map((count, bin) => {
    const height = count && Math.max((CHART.bars * count) / tallest, 2);
    const box = { class: "bar", x: CHART.margin + bin * width, y: base - height, width: width - 1, height };
    return count > 0 && svg("rect", box, svg("title", {}, `${count} inferences`));
  });
  const marks = ["p50", "p90", "p99"].map((name, order) => {
    const x = xOf(latency[name]);
    const y = order % 2 ? 20 : 9;
    const label = svg("text", { x, y, "text-anchor": "middle" }, name);
    return [svg("line", { class: "mark", x1: x, x2: x, y1: y + 2, y2: base }), label];
  });
  const dots = latency.process_p50s.map((value) =>
    svg("circle", { class: "process", cx: xOf(value), cy: base + 6, r: 2 }, svg("title", {}, `A process: ${ms(value)} ms`)),
  );
  const ends = [least, most].map((value) => svg("text", { x: xOf(value), y: base + 20, "text-anchor": "middle" }, `${ms(value)} ms`));
  const label = { viewBox: `0 0 ${CHART.width} ${base + 24}`, role: "img", "aria-label": "Latency distribution", class: "latency" };
  return least > 0 && svg("svg", label, bars, marks, dots, ends);
}
