document.addEventListener("DOMContentLoaded", () => {
  // A tap on a figure's picture opens it at full size, to scroll around in. Another closes it.
  for (const picture of document.querySelectorAll(".lossbook-figure > span")) {
    const { src, alt } = picture.querySelector("img");
    const button = document.createElement("button");
    button.className = "lossbook-enlarge";
    button.ariaLabel = `Enlarge: ${alt}`;
    picture.replaceWith(button);
    button.append(picture);

    button.onclick = () => {
      const dialog = document.createElement("dialog");
      dialog.className = "lossbook-enlarged";
      dialog.ariaLabel = "Enlarged figure";
      const close = Object.assign(document.createElement("button"), { textContent: "Close" });
      dialog.append(close, Object.assign(new Image(), { src, alt }));
      dialog.onclick = () => dialog.close();
      dialog.onclose = () => dialog.remove();
      document.body.append(dialog);
      dialog.showModal();
    };
  }

  // No line ends in the middle of "λ = 1" or "2.0 ± 0.1".
  for (const block of document.querySelectorAll("article :not(pre, code, .math, :is(pre, code) *)")) {
    for (const node of block.childNodes) {
      if (node.data?.match(/ [=±] /)) node.data = node.data.replace(/ ([=±]) /g, "\xa0$1\xa0");
    }
  }

  // Nor between a formula and its punctuation.
  for (const maths of document.querySelectorAll("span.math")) {
    const after = maths.nextSibling;
    if (!after?.data?.match(/^[.,;:)]/)) continue;
    after.splitText(1);
    const pair = Object.assign(document.createElement("span"), { style: "white-space: nowrap" });
    maths.replaceWith(pair);
    pair.append(maths, after);
  }

  // A phone shows no scroll bar, so a table that is cut off has to say so.
  for (const scroller of document.querySelectorAll(".lossbook-table > div")) {
    new ResizeObserver(() => {
      const isWide = scroller.scrollWidth > scroller.clientWidth + 1;
      scroller.parentElement.classList.toggle("lossbook-wide", isWide);
    }).observe(scroller);
  }

  // A Markdown table holds words, so where it does not fit, its cells can go one below another.
  // So do those of one that fits only as three or more narrow columns of sentences.
  for (const box of document.querySelectorAll(".pst-scrollable-table-container")) {
    const headings = [...box.querySelectorAll("thead th")].map((th) => th.textContent.trim());
    const cells = [...box.querySelectorAll("td")];
    for (const cell of cells) {
      if (headings[cell.cellIndex]) cell.dataset.heading = headings[cell.cellIndex];
    }
    const isWordy = headings.length > 2 && cells.some((cell) => cell.textContent.length > 60);
    const fit = () => {
      box.classList.remove("lossbook-rows"); // It is measured as columns.
      box.classList.toggle("lossbook-rows", isWordy || box.scrollWidth > box.clientWidth + 1);
    };
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(box);
  }

  // On a phone, the theme would leave the contents drawer open over the section that was chosen.
  for (const drawer of document.querySelectorAll("dialog[id$='sidebar-modal']")) {
    drawer.addEventListener("click", (event) => event.target.closest("a[href]") && drawer.close());
  }

  // Paper is white, and the dark theme's pale text cannot be read on it.
  addEventListener("beforeprint", () => {
    const { dataset } = document.documentElement;
    const { theme } = dataset;
    dataset.theme = "light";
    addEventListener("afterprint", () => (dataset.theme = theme), { once: true });
  });
});
