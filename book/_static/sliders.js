// Adds a plot with a slider and a play button below each picture that carries the data for one.
// The data is described in lossbook/plots/sliders.py. Without plotly, there is just the picture.
(() => {
  const plotlyAddress = new URL("plotly.min.js", document.currentScript.src);
  const OPTIONS = { staticPlot: true, typesetMath: false };
  const AXIS = {
    showgrid: false, zeroline: false, showline: true, ticks: "outside", ticklen: 3, tickangle: 0,
    title: { standoff: 3 },
  };
  const MARGIN = { l: 46, r: 8, t: 16, b: 38 }; // Equal sums, so a square panel has equal axes.
  const LAYOUT = {
    margin: MARGIN, font: { size: 11, color: "black" }, showlegend: false, xaxis: AXIS, yaxis: AXIS,
  };
  const REACH = 24; // How near a dot a finger or pointer must be, in pixels.
  const RING = { size: 13, color: "black", symbol: "circle-open", line: { width: 2 } };

  function add(parent, tag, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  // A copy of the first object, changed by each later one, at any depth.
  function merged(...objects) {
    const result = {};
    for (const [name, value] of objects.flatMap(Object.entries)) {
      result[name] = value?.constructor === Object ? merged(result[name] ?? {}, value) : value;
    }
    return result;
  }

  // How far across and up its axes a dot of the first trace lies, from 0 to 1.
  function placeOf(dot, [dots], { xaxis, yaxis }) {
    const share = (value, [from, to]) => (value - from) / (to - from);
    return [share(dots.x[dot], xaxis.range), share(dots.y[dot], yaxis.range)];
  }

  // The dot nearest the pointer, or -1 if none is in reach.
  function dotAt(event, plot, { data, layout }) {
    const box = plot.getBoundingClientRect();
    const side = box.width - MARGIN.l - MARGIN.r;
    const [x, y] = [event.clientX - box.left - MARGIN.l, box.bottom - MARGIN.b - event.clientY];
    const distances = data[0].x.map((_, dot) => {
      const [across, up] = placeOf(dot, data, layout);
      return Math.hypot(across * side - x, up * side - y);
    });
    return distances.indexOf(Math.min(REACH, ...distances));
  }

  // Rings a dot, and sets its image beside it, towards the middle.
  function markDot(data, layout, { dot, source }) {
    const [across, up] = placeOf(dot, data, layout);
    data.push({ x: [data[0].x[dot]], y: [data[0].y[dot]], mode: "markers", marker: RING });
    layout.images = [...(layout.images ?? []), {
      source, sizex: 0.22, sizey: 0.22,
      x: across + (across < 0.5 ? 0.03 : -0.25), y: up + (up < 0.5 ? 0.25 : -0.03),
    }];
  }

  class Player {
    constructor(figure) {
      this.slider = JSON.parse(figure.dataset.slider);
      const box = add(figure, "div", { className: "lossbook-slider", role: "group" });
      box.ariaLabel = `The figure, with a slider for ${this.slider.name}`;
      figure.querySelector("figcaption").before(box);
      this.addPanels(box);
      this.addControls(box);
      this.moveTo(this.slider.start);
      new ResizeObserver(() => this.moveTo(this.stop)).observe(box);
      if (this.slider.sprites) this.addImages(box);
    }

    addPanels(box) {
      const sheet = add(box, "div", { className: "lossbook-sheet" });
      const grid = add(sheet, "div", { className: "lossbook-panels" });
      this.plots = this.slider.panels.map(({ title }) => {
        const panel = add(grid, "div");
        add(panel, "div", { textContent: title });
        return add(panel, "div", { className: "lossbook-plot", role: "img" });
      });
      const key = add(sheet, "div", { className: "lossbook-key" });
      for (const [name, colour] of this.slider.key) {
        add(key, "span", { textContent: name }).style.setProperty("--colour", colour);
      }
    }

    addControls(box) {
      const row = add(box, "div", { className: "lossbook-controls" });
      this.button = add(row, "button", { textContent: "Play" });
      this.button.onclick = () => (this.timer ? this.pause() : this.play());
      this.range = add(row, "input", { type: "range", max: this.slider.stops.length - 1 });
      this.range.ariaLabel = this.slider.name;
      this.range.oninput = () => {
        this.pause();
        this.moveTo(this.range.valueAsNumber);
      };
      this.value = add(row, "span", { className: "lossbook-value" });
    }

    async addImages(box) {
      const row = add(box, "div", { className: "lossbook-controls" });
      const next = add(row, "button", { textContent: "Next image" });
      this.status = add(row, "span", { role: "status" });
      this.status.textContent = "Point at a dot, or tap it, to see its image.";
      this.sheet = Object.assign(new Image(), { src: this.slider.sprites.sheet });
      await this.sheet.decode();
      const count = this.slider.sprites.names.length;
      next.onclick = () => this.pick(((this.picked?.dot ?? -1) + 1) % count);
      this.plots.forEach((plot, index) => {
        const { frames } = this.slider.panels[index];
        plot.onclick = plot.onmousemove = (event) => this.pick(dotAt(event, plot, frames[this.stop]));
      });
    }

    // The picked dot stays marked, in every panel, so that it can be followed through training.
    pick(dot) {
      if (dot < 0 || dot === this.picked?.dot) return;
      const side = this.sheet.width;
      const canvas = Object.assign(document.createElement("canvas"), { width: side, height: side });
      canvas.getContext("2d").drawImage(this.sheet, 0, -dot * side);
      this.picked = { dot, source: canvas.toDataURL() };
      this.status.textContent = `Image ${dot + 1} is of class ${this.slider.sprites.names[dot]}.`;
      this.moveTo(this.stop);
    }

    moveTo(stop) {
      const words = `${this.slider.name} = ${this.slider.stops[stop]}`;
      this.stop = this.range.value = stop;
      this.value.textContent = this.range.ariaValueText = words;
      this.slider.panels.forEach((panel, index) => {
        const [frame, side] = [panel.frames[stop], this.plots[index].clientWidth];
        const dots = { marker: { size: side < 250 ? 3.5 : 5.5 } };
        const data = panel.data.map((trace, n) => merged(dots, trace, frame.data[n]));
        const layout = merged(LAYOUT, panel.layout, frame.layout, { width: side, height: side });
        if (this.picked) markDot(data, layout, this.picked);
        this.plots[index].ariaLabel = `Plot: ${panel.title} at ${words}`;
        Plotly.react(this.plots[index], data, layout, OPTIONS);
      });
    }

    // For readers who prefer reduced motion, a few stills take the place of the film.
    play() {
      const last = this.slider.stops.length - 1;
      const calm = matchMedia("(prefers-reduced-motion: reduce)").matches;
      const stride = calm ? Math.ceil(last / 5) : 1;
      const wait = calm ? 1500 : Math.min(6000 / last, 1000);
      if (this.stop === last) this.moveTo(0);
      this.button.textContent = "Pause";
      this.timer = setInterval(() => {
        this.moveTo(Math.min(this.stop + stride, last));
        if (this.stop === last) this.pause();
      }, wait);
    }

    pause() {
      clearInterval(this.timer);
      this.timer = null;
      this.button.textContent = "Play";
    }
  }

  document.addEventListener("DOMContentLoaded", () => {
    const figures = document.querySelectorAll("figure[data-slider]");
    if (!figures.length) return;
    const onload = () => figures.forEach((figure) => new Player(figure));
    add(document.head, "script", { src: plotlyAddress, onload });
  });
})();
