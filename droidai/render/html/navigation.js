// The link is the page's whole state: its filters, its figure and the chosen result.

const detail = document.getElementById("detail");
const STATUS_ORDER = ["failed", "no_answer", "waived", "passed", "skipped"];
const PRINTED_WIDTH = 640;
const winnerFirst = [data.results[data.winner] ?? [], data.results].flat();
const opening = STATUS_ORDER.map((status) => winnerFirst.find((result) => result.status === status)).find(Boolean);
const boxes = [...filters.querySelectorAll("[name=status]")];
const fields = ["text", "delegate", "soc", "group", "figure"].map((name) => filters.elements[name]);
const usualValue = (field) => field.options?.[0].value ?? "";
const linkedJob = () => new URLSearchParams(location.hash.slice(1)).get("job");
let drawnFilters = null;
let drawnWidth = 0;

function linkTo(job) {
  const link = new URLSearchParams(job === null ? {} : { job });
  for (const field of fields) if (field.value !== usualValue(field)) link.set(field.name, field.value);
  for (const box of boxes) if (!box.checked) link.append("hide", box.value);
  return `#${link}`;
}

function setControls() {
  const link = new URLSearchParams(location.hash.slice(1));
  for (const field of fields) {
    field.value = link.get(field.name) ?? usualValue(field);
    if (field.selectedIndex < 0) field.value = usualValue(field);
  }
  for (const box of boxes) box.checked = !link.getAll("hide").includes(box.value);
}

function updateMatrix() {
  if (drawnFilters !== linkTo(null)) drawMatrix();
  drawnFilters = linkTo(null);
  matrix.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const cell = matrix.querySelector(`[data-job="${CSS.escape(linkedJob() ?? opening?.id ?? "")}"]`);
  cell?.setAttribute("aria-current", "true");
  return cell;
}

function drawDetail() {
  const job = linkedJob();
  const result = job === null ? opening : data.results.find((each) => each.id === job);
  detail.replaceChildren(html("div"));
  drawnWidth = detail.firstChild.clientWidth;
  const unknown = job !== null && html("p", { class: "problem" }, `This report has no job ${job}. The link may be of another run.`);
  detail.replaceChildren((result ? describe(result, drawnWidth) : unknown) || "");
  detail.scrollTop = 0;
}

function bringPanelIntoView() {
  const { top } = detail.getBoundingClientRect();
  const isBelow = top >= matrix.parentElement.getBoundingClientRect().bottom;
  if (top < 0 || top > innerHeight / 2) (isBelow ? detail : document.getElementById("results")).scrollIntoView();
}

function followLink() {
  setControls();
  const cell = updateMatrix();
  drawDetail();
  if (cell) reveal(cell);
  if (linkedJob() !== null) bringPanelIntoView();
}

document.addEventListener("click", (event) => {
  const chosen = event.target.closest("[data-job]");
  if (!chosen || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (chosen.dataset.job !== linkedJob()) history.pushState(null, "", linkTo(chosen.dataset.job));
  followLink();
  if (!matrix.contains(chosen)) detail.focus({ preventScroll: true });
});
filters.addEventListener("input", () => {
  history.replaceState(null, "", linkTo(linkedJob()));
  updateMatrix();
});
filters.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("focusin", (event) => event.target.matches(":focus-visible") && reveal(event.target));
matrix.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const from = event.target.closest("td");
  if (!move || !from || event.altKey) return;
  event.preventDefault();
  let [row, column] = [from.parentElement.rowIndex, from.cellIndex];
  let cell;
  do cell = matrix.rows[(row += move[0])]?.cells[(column += move[1])];
  while (cell && !cell.querySelector("button"));
  cell?.querySelector("button").focus();
});
addEventListener("hashchange", followLink);
// A browser that comes back to the page puts its own idea of the controls' values into them.
addEventListener("pageshow", () => setTimeout(() => (setControls(), updateMatrix())));
addEventListener("resize", () => detail.firstChild?.clientWidth !== drawnWidth && drawDetail());

// On paper nothing can be chosen, so every result that the filters leave gets its panel.
function preparePrint(isPrinting) {
  const results = isPrinting ? chosenResults().filter((result) => result.verdict !== "skipped") : [];
  document.getElementById("printed").replaceChildren(html("div", {}, results.map((result) => describe(result, PRINTED_WIDTH))));
}
addEventListener("beforeprint", () => preparePrint(true));
addEventListener("afterprint", () => preparePrint(false));
matchMedia("print").addEventListener("change", (event) => preparePrint(event.matches));

history.scrollRestoration = linkedJob() === null ? "auto" : "manual";
followLink();
