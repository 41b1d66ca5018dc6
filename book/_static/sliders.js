// Puts a plot with a slider and a play button in the place of each picture that has data for one.
// The data is described in lossbook/plots/sliders.py. Without plotly, the picture stays.
(() => {
  const plotlyAddress = new URL("plotly.min.js", document.currentScript.src);
  const OPTIONS = { staticPlot: true, typesetMath: false };
  const AXIS = {
    showgrid: false, zeroline: false, showline: true, ticks: "outside", ticklen: 3, tickangle: 0,
    title: { standoff: 3, font: { size: 13 } },
  };
  const MARGIN = { l: 50, r: 8, t: 18, b: 40 }; // Equal sums, so a square panel has equal axes.
  const LAYOUT = {
    margin: MARGIN, font: { size: 12, color: "black" }, showlegend: false, xaxis: AXIS, yaxis: AXIS,
  };
  const REACH = 24; // How near a dot a finger or pointer must be, in pixels.
  const MOST_TICKS = 7;
  const HINT = "Point at a dot to see it. Click or tap to follow it.";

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

  // Where a dot of the first trace lies, in pixels from the top left of a plot `side` wide.
  function placeOf(dot, { data: [dots], layout: { xaxis, yaxis } }, side) {
    const inner = side - MARGIN.l - MARGIN.r;
    const along = (value, [from, to]) => (inner * (value - from)) / (to - from);
    return [
      MARGIN.l + along(dots.x[dot], xaxis.range),
      side - MARGIN.b - along(dots.y[dot], yaxis.range),
    ];
  }

  // The dot nearest the pointer, or null if none is in reach.
  function dotAt(event, plot, frame) {
    const { left, top, width } = plot.getBoundingClientRect();
    const distances = frame.data[0].x.map((_, dot) => {
      const [x, y] = placeOf(dot, frame, width);
      return Math.hypot(left + x - event.clientX, top + y - event.clientY);
    });
    const nearest = Math.min(...distances);
    return nearest <= REACH ? distances.indexOf(nearest) : null;
  }

  // plotly is large, so it is fetched only when a reader comes to a plot.
  let plotly;
  function loadPlotly() {
    return (plotly ??= new Promise((onload, onerror) => {
      add(document.head, "script", { src: plotlyAddress, onload, onerror });
    }));
  }

  class Player {
    dot = null; // The one that is ringed, in every panel.
    pinned = false; // If so, the pointer no longer changes the dot.

    // Everything takes its room at once, so that the page does not move when the plots are drawn.
    constructor(figure) {
      this.slider = JSON.parse(figure.dataset.slider);
      this.box = add(figure, "div", { className: "lossbook-slider", role: "group" });
      this.box.ariaLabel = figure.querySelector("img").alt;
      figure.querySelector("figcaption").before(this.box);
      this.addPanels();
      const bar = add(this.box, "div", { className: "lossbook-bar" });
      this.addControls(bar);
      if (this.slider.images) this.addViewer(bar);
      this.moveTo(this.slider.start);

      const watcher = new IntersectionObserver((entries) => {
        if (!entries.some((entry) => entry.isIntersecting)) return;
        watcher.disconnect();
        loadPlotly().then(() => this.startDrawing(), () => this.box.remove());
      });
      watcher.observe(this.box);
    }

    startDrawing() {
      this.drawing = true;
      new ResizeObserver(() => this.moveTo(this.stop)).observe(this.plots[0]);
    }

    addPanels() {
      const sheet = add(this.box, "div", { className: "lossbook-sheet" });
      const key = add(sheet, "div", { className: "lossbook-key" });
      for (const [words, colour, shape] of this.slider.key) {
        const entry = add(key, "span");
        add(entry, "span", { textContent: `${shape} `, ariaHidden: true }).style.color = colour;
        entry.append(words);
      }
      const grid = add(sheet, "div", { className: "lossbook-panels" });
      this.plots = this.slider.panels.map(({ title }) => {
        const panel = add(grid, "div");
        add(panel, "div", { textContent: title });
        return add(panel, "div", { className: "lossbook-plot", role: "img" });
      });
    }

    addControls(bar) {
      const { name, heading, stops } = this.slider;
      const row = add(bar, "div", { className: "lossbook-controls" });
      this.button = add(row, "button", { textContent: "Play" });
      this.button.onclick = () => (this.timer ? this.pause() : this.play());
      const track = add(row, "div", { className: "lossbook-track" });
      const title = add(track, "div", { className: "lossbook-heading" });
      add(title, "b", { textContent: heading });
      this.value = add(title, "span");
      this.range = add(track, "input", { type: "range", max: stops.length - 1, ariaLabel: name });
      this.range.oninput = () => {
        this.pause();
        this.moveTo(this.range.valueAsNumber);
      };
      const ticks = add(track, "div", { className: "lossbook-ticks", ariaHidden: true });
      const count = stops.length <= MOST_TICKS ? stops.length : 5;
      for (let tick = 0; tick < count; tick++) {
        const stop = Math.round((tick * (stops.length - 1)) / (count - 1 || 1));
        const mark = add(ticks, "span", { textContent: stops[stop].split(/,? /)[0] });
        mark.style.left = `${(100 * stop) / (stops.length - 1 || 1)}%`;
      }
    }

    // Beside the plots: the image behind a dot, and a way to choose one without a pointer.
    addViewer(bar) {
      const { classes, sheet } = this.slider.images;
      const viewer = add(bar, "div", { className: "lossbook-viewer" });
      if (sheet) {
        this.image = add(viewer, "div", { className: "lossbook-image" });
        this.image.style.backgroundImage = `url(${sheet})`;
      }
      this.status = add(viewer, "div", { role: "status" });
      const choice = add(viewer, "select", { ariaLabel: "Class to follow" });
      add(choice, "option", { textContent: "Any class" });
      const names = [...new Set(classes)].sort(new Intl.Collator("en", { numeric: true }).compare);
      for (const name of names) add(choice, "option", { textContent: name });
      const next = add(viewer, "button", { textContent: "Next image" });
      next.onclick = choice.onchange = () => {
        const wanted = names[choice.selectedIndex - 1];
        const dots = [...classes.keys()].filter((dot) => (wanted ?? classes[dot]) === classes[dot]);
        this.choose(dots.find((dot) => dot > (this.dot ?? -1)) ?? dots[0], true);
      };

      this.rings = this.plots.map((plot, index) => {
        const under = (event) => dotAt(event, plot, this.slider.panels[index].frames[this.stop]);
        plot.onmousemove = (event) => this.pinned || this.choose(under(event), false);
        plot.onmouseleave = () => this.pinned || this.choose(null, false);
        plot.onclick = (event) => this.choose(under(event), true);
        return add(plot, "div", { className: "lossbook-ring" });
      });
      document.addEventListener("keydown", ({ key }) => key === "Escape" && this.choose(null));
    }

    choose(dot, pin) {
      this.dot = dot;
      this.pinned = pin && dot !== null;
      this.showDot();
    }

    showDot() {
      const { dot, pinned } = this;
      const { words } = this.slider.images;
      let status = dot === null ? HINT : `Image ${dot + 1}: ${words[dot]}.`;
      if (pinned) status += " Pinned.";
      if (this.status.textContent !== status) this.status.textContent = status;
      this.status.classList.toggle("lossbook-pinned", Boolean(pinned));
      if (this.image) {
        this.image.style.backgroundSize = dot === null ? "0" : "100%";
        this.image.style.backgroundPositionY = `${(100 * dot) / (words.length - 1 || 1)}%`;
      }
      this.rings.forEach((ring, index) => {
        ring.hidden = dot === null;
        if (ring.hidden) return;
        const frame = this.slider.panels[index].frames[this.stop];
        const [x, y] = placeOf(dot, frame, this.plots[index].clientWidth);
        Object.assign(ring.style, { left: `${x}px`, top: `${y}px` });
      });
    }

    moveTo(stop) {
      const words = `${this.slider.name} = ${this.slider.stops[stop]}`;
      this.stop = this.range.value = stop;
      this.value.textContent = this.range.ariaValueText = words;
      if (this.slider.images) this.showDot();
      this.slider.panels.forEach((panel, index) => {
        const plot = this.plots[index];
        plot.ariaLabel = `Plot: ${panel.title} at ${words}`;
        const side = this.drawing && plot.clientWidth;
        if (!side) return;
        const frame = panel.frames[stop];
        const dots = { marker: { size: frame.data[0].x.length > 1000 ? 3.5 : 5 } };
        const data = panel.data.map((trace, n) => merged(dots, trace, frame.data[n]));
        const layout = merged(LAYOUT, panel.layout, frame.layout, { width: side, height: side });
        Plotly.react(plot, data, layout, OPTIONS);
      });
    }

    // For readers who prefer reduced motion, a few stills take the place of the animation.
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
    for (const figure of document.querySelectorAll("figure[data-slider]")) new Player(figure);
  });
})();
