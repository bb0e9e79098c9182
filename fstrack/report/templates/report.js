// Buttons rather than links: a sandboxed preview blocks even a link within the page.
const nav = document.querySelector("nav");
for (const section of document.querySelectorAll("section")) {
  const button = document.createElement("button");
  button.textContent = section.dataset.title;
  button.onclick = () => window.scrollTo(0, section.offsetTop - nav.offsetHeight);
  nav.append(button);
}

function addSaveButton(container, name) {
  const button = Object.assign(document.createElement("button"), { className: "save", textContent: "SVG" });
  button.title = "Save this chart as SVG";
  button.onclick = async () => {
    const size = { width: container.clientWidth, height: container.clientHeight };
    const href = await Plotly.toImage(container, { format: "svg", ...size });
    Object.assign(document.createElement("a"), { href, download: `${name}.svg` }).click();
  };
  container.append(button);
}

const config = { responsive: true, displayModeBar: false, typesetMath: false };
const plots = Object.entries(charts).map(([name, { data, layout }]) => {
  const container = document.getElementById(`chart-${name}`);
  container.style.height = `${layout.height}px`;
  return Plotly.newPlot(container, data, layout, config).then(() => addSaveButton(container, name));
});
Promise.all(plots).then(() => document.body.classList.add("drawn"));
