// All that is known about one result.

const paragraphs = (texts, attributes = {}) => texts.map((text) => html("p", attributes, text));
const section = (title, ...parts) => parts.flat(Infinity).some(Boolean) && [html("h4", {}, title), parts];

function describeFindings(result) {
  const advised = new Set();
  return data.shared[result.findings].map((finding, at) => {
    const isNew = finding.advice && !advised.has(finding.advice) && advised.add(finding.advice);
    const words = finding.line ? finding.meaning : !result.cautions.includes(finding.evidence) && finding.evidence;
    return [
      words && html("p", {}, words),
      finding.line && html("pre", {}, `${result.files[at]}:${finding.line}: ${finding.evidence}`),
      isNew && html("p", { class: "advice" }, finding.advice),
    ];
  });
}

// The share is no headline for a run that crashed or miscomputed.
function headline(result) {
  const cause = result.causes.length ? `: ${spaced(result.causes[0])}` : "";
  if (result.verdict === "failed") return `failed${cause}`;
  if (result.output === "wrong") return `wrong output${result.ranOn && ` from ${result.ranOn}`}`;
  const share = result.verdict === "partial" && result.share !== null && `${percent(result.share)} of the compute accelerated`;
  return [spaced(result.verdict), share, result.ranOn && `ran on ${result.ranOn}`].filter(Boolean).join(" \u00b7 ");
}

function figureRows({ figures, intervals }) {
  const own = data.metrics.filter(({ name }) => name in figures);
  return own.map(({ name, label, unit }) => [label, figure(figures[name], unit), between(intervals[name], unit)]);
}

const figureTable = (rows) => rows.length > 0 && table(["Figure", "Value", "95% interval"], rows, { class: "figures" });

function describeGeneration(result) {
  const { prefill_tokens, decode_tokens, cpu_prefill_tokens_per_s, cpu_decode_tokens_per_s, sustained } = result.generation;
  const speed = (value) => figure(value, "tokens/s");
  const onCpu = [["Prefill on the CPU", cpu_prefill_tokens_per_s], ["Decoding on the CPU", cpu_decode_tokens_per_s]];
  const lengths = decode_tokens ? `, for ${prefill_tokens} tokens of prefill and ${decode_tokens} decoded` : "";
  return section(
    `Speed${lengths}${result.latency?.throttled ? ", throttled" : ""}`,
    figureTable([...figureRows(result), ...onCpu.filter(([, value]) => value).map(([name, value]) => [name, speed(value), NOTHING])]),
    sustained.length > 0 && table(["Sustained to", "Decoding"], sustained.map((each) => [figure(each.ended_s, "s"), speed(each.decode_tokens_per_s)])),
  );
}

function describeFigures(result, width) {
  const { latency, cpu } = result;
  const rows = figureRows(result);
  if (cpu) rows.splice(latency ? 1 : 0, 0, ["p50 on the CPU", ms(cpu.p50), between(cpu.interval, "ms")]);
  const timed = result.partitions.filter(([, time]) => time !== null).map(([count, time]) => `${ms(time)} (${counted(count, "op")})`);
  const [first, last] = [latency?.sustained[0], latency?.sustained.at(-1)];
  return section(
    latency ? `Speed, over ${counted(latency.samples, "inference")}${latency.throttled ? ", throttled" : ""}` : "Speed",
    latency?.range && drawLatency(result, width),
    figureTable(rows),
    timed.length > 0 && html("p", {}, `Profiled partitions: ${timed.join(", ")}.`),
    last && html("p", {}, `Sustained for ${figure(last.ended_s, "s")}, p50 went from ${ms(first.p50)} to ${ms(last.p50)}.`),
  );
}

function describeOutputs(result) {
  const number = (value) => known(value, (n) => String(Number(n.toPrecision(4))));
  const tensors = data.shared[result.tensors].map(([against, each]) => {
    return [each.name, against, each.status, number(each.relative_error), number(each.cosine), figure(each.psnr_db, "dB")];
  });
  const worst = result.worst.map((each) => [each.name, number(each.error), each.problem ?? "within the limits"]);
  return section(
    "Outputs",
    paragraphs(result.samples),
    worst.length > 0 && table(["Worst samples", "Relative error", "Check"], worst, { class: "worst" }),
    tensors.length > 0 && !result.generation && html("div", { class: "scroll" }, table(["Output", "Against", "Status", "Relative error", "Cosine", "PSNR"], tensors)),
  );
}

function describeFix(fix) {
  const together = fix.share_in_combination > fix.share_gained + 0.01 ? ` (${percent(fix.share_in_combination)} with the other fixes)` : "";
  const gain = `${counted(fix.ops_gained, "op")}, ${percent(fix.share_gained)} of the compute${together}`;
  return html("p", {}, html("b", {}, `${fix.type} \u00d7${fix.indices.length}`), ` would move ${gain}. ${fix.advice}`);
}

function factsOf(result) {
  const phone = data.phones[result.phone];
  const system = phone.android && `Android ${phone.android}`;
  return [phone.product, phone.soc, system, result.group && `group ${result.group}`, result.route, result.options, `job ${result.id}`].filter(Boolean);
}

function describe(result, width) {
  return html(
    "div",
    { class: "result" },
    html("h3", {}, `${result.model} with ${result.requested} on ${phoneName(data.phones[result.phone])}`),
    html("p", { class: "quiet" }, factsOf(result).join(" \u00b7 ")),
    result.checks.map(([status, text]) => html("p", { class: `check ${status}` }, text)),
    paragraphs(result.cautions.map((text) => `Caution: ${text}`), { class: "check waived" }),
    html("h4", { class: "headline" }, headline(result)),
    describeFindings(result),
    !result.generation && describeOps(result, width),
    result.added.length > 0 && html("p", { class: "quiet" }, `Added by the runtime: ${tally(result.added)}.`),
    paragraphs(result.lost.map((loss) => `Lost on ${loss}`), { class: "quiet" }),
    section("What auto considered", paragraphs(result.candidates)),
    section("What to change", result.fixes.map(describeFix)),
    result.generation ? describeGeneration(result) : describeFigures(result, width),
    describeOutputs(result),
  );
}
