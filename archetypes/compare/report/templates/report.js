const filters = document.getElementById("filters");
const more = document.getElementById("more");
const page = Number(filters.dataset.page);
const tasks = [...document.querySelectorAll(".task")].map((element) => ({
  element,
  text: element.querySelector(".question").textContent.toLowerCase(),
  entries: JSON.parse(element.dataset.entries),
}));
const leftOutStyle = document.head.appendChild(document.createElement("style"));
let room = page;

function filter() {
  const { words, family, disagree, errors, failed, unwanted, found } = filters.elements;
  const unchecked = filters.querySelectorAll("[name=place]:not(:checked)");
  const leftOut = [...unchecked].map((box) => Number(box.value));
  leftOutStyle.textContent = leftOut.map((n) => `[data-place="${n}"] { display: none }`).join("");
  const wanted = words.value.trim().toLowerCase();
  let matches = 0;
  for (const { element, text, entries } of tasks) {
    const shown = entries.filter(([place]) => !leftOut.includes(place));
    const outcomes = new Set(shown.map(([, outcome]) => outcome));
    const { differs } = element.dataset;
    const matching =
      text.includes(wanted) &&
      (!family.value || family.value === element.dataset.family) &&
      (!disagree.checked || (differs ? differs === "1" : outcomes.size > 1)) &&
      (!errors.checked || shown.some(([, , errorCount]) => errorCount)) &&
      (!failed.checked || (shown.length > 0 && shown.every(([, , , hasFailed]) => hasFailed))) &&
      (!unwanted.checked || shown.some(([, , , , unwantedWrites]) => unwantedWrites));
    element.hidden = !matching || ++matches > room;
  }
  found.value = `${matches.toLocaleString("en")} of ${tasks.length.toLocaleString("en")}`;
  more.hidden = matches <= room;
}

// What is packed is HTML from the same escaping templates as the rest of the page.
async function unpack(task) {
  const packed = task.dataset.packed;
  if (!packed || !task.open) return;
  delete task.dataset.packed;
  const bytes = Uint8Array.from(atob(packed), (char) => char.charCodeAt(0));
  const html = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  task.insertAdjacentHTML("beforeend", await new Response(html).text());
}

filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", () => {
  room = page;
  filter();
});
more.addEventListener("click", () => {
  room += page;
  filter();
});
document.addEventListener("toggle", (event) => unpack(event.target), true);
document.querySelectorAll(".task[open]").forEach(unpack);
// After Back, the browser puts the ticks back once the page is shown, and sends no input event.
addEventListener("pageshow", () => setTimeout(filter));
filter();
