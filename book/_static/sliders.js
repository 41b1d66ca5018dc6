// Swaps each picture that carries a plot for that plot. If plotly fails to load, the picture stays.
const plotlyAddress = new URL("plotly.min.js", document.currentScript.src);

document.addEventListener("DOMContentLoaded", () => {
  const figures = document.querySelectorAll("figure[data-slider]");
  if (!figures.length) return;
  const script = document.createElement("script");
  script.src = plotlyAddress;
  script.onload = () => figures.forEach(async (figure) => {
    const { data, layout } = JSON.parse(figure.dataset.slider);
    const picture = figure.querySelector("img");
    const plot = document.createElement("div");
    plot.className = "lossbook-slider";
    plot.setAttribute("role", "img");
    plot.setAttribute("aria-label", picture.alt);
    picture.before(plot);
    await Plotly.newPlot(plot, data, { ...layout, dragmode: false }, {
      responsive: true, displayModeBar: false, typesetMath: false,
    });
    picture.remove();
  });
  document.head.append(script);
});
