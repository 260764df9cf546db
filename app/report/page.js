const timeline = document.querySelector(".timeline");
const [earlier, slider, later, caption] = ["earlier", "step", "later", "caption"].map((id) => document.getElementById(id));
const tracks = [...timeline.querySelectorAll("[data-track]")].map((part) => [part, JSON.parse(part.dataset.track)]);

function show(wanted) {
  slider.value = wanted;
  const step = Number(slider.value);
  for (const [part, changes] of tracks) {
    const [, state, text] = changes.findLast(([from]) => from <= step);
    part.dataset.state = state;
    part.querySelector(".says")?.replaceChildren(text);
  }
  timeline.style.setProperty("--step", step);
  slider.setAttribute("aria-valuetext", caption.textContent);
}

slider.addEventListener("input", () => show(slider.value));
earlier.addEventListener("click", () => show(Number(slider.value) - 1));
later.addEventListener("click", () => show(Number(slider.value) + 1));
addEventListener("beforeprint", () => show(slider.max));
slider.parentElement.hidden = false;
show(slider.max);
