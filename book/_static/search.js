// Sphinx quotes a page from its start, where the theme keeps a contents list for print.
document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return;
  const htmlToText = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll(".onlyprint, .bd-header-article, .bd-sidebar-secondary, .hide").forEach(
      (element) => element.remove(),
    );
    return htmlToText(page.documentElement.outerHTML, anchor);
  };
});
