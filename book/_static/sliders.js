// Puts a plot with a slider and a play button in the place of each picture that has data for one.
// The data is described in lossbook/plots/sliders.py.
(() => {
  const MARGIN = { left: 54, right: 10, top: 20, bottom: 44 }; // Equal sums, for equal axes.
  const DASHES = [[], [8, 5], [2, 3]];
  const REACH = 24; // How near a dot a finger or pointer must be, in pixels.
  const MOST_TICKS = 7;
  const HINT = "Point at a dot to see it. Click or tap to follow it.";

  function add(parent, tag, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  // From a point of a frame to pixels from the top left of a plot `side` wide.
  function placer({ across, up }, side) {
    const inner = side - MARGIN.left - MARGIN.right;
    const along = (value, [from, to]) => (inner * (value - from)) / (to - from);
    return (x, y) => [
      MARGIN.left + along(x, across.range),
      side - MARGIN.bottom - along(y, up.range),
    ];
  }

  function places({ x, y }, frame, side) {
    const place = placer(frame, side);
    return x.map((_, index) => place(x[index], y[index]));
  }

  // The dot nearest the pointer, or null if none is in reach.
  function dotAt(event, plot, frame) {
    const { left, top, width } = plot.getBoundingClientRect();
    const distances = places(frame.dots, frame, width).map(([x, y]) =>
      Math.hypot(left + x - event.clientX, top + y - event.clientY),
    );
    const nearest = Math.min(...distances);
    return nearest <= REACH ? distances.indexOf(nearest) : null;
  }

  // Two to five round numbers, each with its text.
  function roundTicks([from, to]) {
    const rough = (to - from) / 5;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.999 * rough);
    const first = Math.ceil(from / step);
    const values = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, n) => first + n);
    return values.map((n) => [n * step, `${+(n * step).toPrecision(10)}`.replace("-", "−")]);
  }

  function line(pen, points, colour = "#444", width = 1, dashes = []) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: width });
    pen.setLineDash(dashes);
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    pen.stroke();
    pen.setLineDash([]);
  }

  function disc(pen, [x, y], radius, fill, edge) {
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    if (fill) Object.assign(pen, { fillStyle: fill }).fill();
    if (edge) Object.assign(pen, { strokeStyle: edge, lineWidth: 1 }).stroke();
  }

  function drawAxes(pen, frame, side) {
    const { across, up, mark } = frame;
    const place = placer(frame, side);
    const [left, bottom] = place(across.range[0], up.range[0]);
    const [right, top] = place(across.range[1], up.range[1]);
    line(pen, [[left, top], [left, bottom], [right, bottom]]);
    pen.textAlign = "right";
    for (const [value, text] of up.ticks ?? roundTicks(up.range)) {
      const [, y] = place(0, value);
      line(pen, [[left - 3, y], [left, y]]);
      pen.fillText(text, left - 5, y, up.name ? left - 20 : left - 5);
    }
    pen.textAlign = "center";
    for (const [value, text] of roundTicks(across.range)) {
      const [x] = place(value, 0);
      line(pen, [[x, bottom], [x, bottom + 3]]);
      pen.fillText(text, Math.min(x, side - pen.measureText(text).width / 2), bottom + 13);
    }
    if (mark) {
      const [x, zero] = place(mark.at, 0);
      if (zero < bottom) line(pen, [[left, zero], [right, zero]], "#bbb");
      line(pen, [[x, top], [x, bottom]], "#666");
      pen.fillText(mark.text, Math.min(x, side - pen.measureText(mark.text).width / 2), top - 9);
    }
    pen.fillText(across.name, (left + right) / 2, bottom + 31, right - left);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText(up.name, -(top + bottom) / 2, 8, bottom - top);
    pen.restore();
  }

  function drawData(pen, frame, side) {
    frame.curves?.forEach((curve, n) => {
      line(pen, places(curve, frame, side), curve.colour, 2, DASHES[n % DASHES.length]);
    });
    if (!frame.dots) return;
    const radius = frame.dots.x.length > 1000 ? 1.75 : 2.5;
    pen.globalAlpha = 0.8;
    places(frame.dots, frame, side).forEach((place, dot) => {
      const colour = frame.colours[frame.labels[dot]];
      if (frame.hollow?.[dot]) disc(pen, place, radius, null, colour);
      else disc(pen, place, radius, colour);
    });
    pen.globalAlpha = 1;
    for (const place of places(frame.centers, frame, side)) disc(pen, place, 3, "white", "black");
    pen.font = `bold ${pen.font}`;
    for (const [text, x, y, colour] of frame.names) {
      pen.fillStyle = colour;
      pen.fillText(text, ...placer(frame, side)(x, y));
    }
  }

  function draw(plot, frame) {
    const [canvas, side] = [plot.querySelector("canvas"), plot.clientWidth];
    canvas.width = canvas.height = Math.round(side * devicePixelRatio); // It also clears the canvas.
    const pen = canvas.getContext("2d");
    pen.scale(canvas.width / side, canvas.width / side);
    pen.font = `12.5px ${getComputedStyle(plot).fontFamily}`;
    pen.textBaseline = "middle";
    const inner = side - MARGIN.left - MARGIN.right;
    if (frame.regions?.complete) pen.drawImage(frame.regions, MARGIN.left, MARGIN.top, inner, inner);
    drawAxes(pen, frame, side);
    pen.beginPath();
    pen.rect(MARGIN.left, MARGIN.top, inner, inner);
    pen.clip();
    drawData(pen, frame, side);
  }

  class Player {
    dot = null; // The one that is ringed, in every panel.
    pinned = false; // If so, the pointer no longer changes the dot.

    constructor(figure) {
      this.slider = JSON.parse(figure.dataset.slider);
      for (const panel of this.slider.panels) {
        panel.frames = panel.frames.map((frame, stop) => {
          const onload = () => stop === this.stop && this.moveTo(stop);
          const src = frame.regions;
          const regions = src && Object.assign(new Image(), { src, onload });
          return { ...panel.shared, ...frame, regions };
        });
      }
      this.box = add(figure, "div", { className: "lossbook-slider", role: "group" });
      this.box.ariaLabel = figure.querySelector("img").alt;
      figure.querySelector("figcaption").before(this.box);
      this.addPanels();
      const bar = add(this.box, "div", { className: "lossbook-bar" });
      this.addControls(bar);
      if (this.slider.images) this.addViewer(bar);
      this.stop = this.slider.start;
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
        add(panel, "div", { className: "lossbook-title", textContent: title });
        const plot = add(panel, "div", { className: "lossbook-plot", role: "img" });
        add(plot, "canvas");
        return plot;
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
        const [x, y] = places(frame.dots, frame, this.plots[index].clientWidth)[dot];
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
        if (plot.clientWidth) draw(plot, panel.frames[stop]);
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
