// A tap on a figure's picture opens it at full size, to scroll around in. Another closes it.
document.addEventListener("DOMContentLoaded", () => {
  for (const picture of document.querySelectorAll(".lossbook-figure > img")) {
    const button = document.createElement("button");
    button.className = "lossbook-enlarge";
    button.ariaLabel = `Enlarge: ${picture.alt}`;
    picture.replaceWith(button);
    button.append(picture);

    button.onclick = () => {
      const dialog = document.createElement("dialog");
      dialog.className = "lossbook-enlarged";
      dialog.ariaLabel = "Enlarged figure";
      const close = Object.assign(document.createElement("button"), { textContent: "Close" });
      dialog.append(close, Object.assign(new Image(), { src: picture.src, alt: picture.alt }));
      dialog.onclick = () => dialog.close();
      dialog.onclose = () => dialog.remove();
      document.body.append(dialog);
      dialog.showModal();
    };
  }
});
