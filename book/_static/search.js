// Improves the order of Sphinx's search results, and the text that it quotes from each page.
document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return;

  // The pages that list every name match nearly any search, so they come last, and a chapter that
  // teaches a term comes before a page that mentions it. A name from code, such as out_dir, is the
  // manual's to explain. Sphinx would break ties by the alphabet, and we do by the book's order.
  const LISTS = /(^|\/)(api|parameters)$/;
  const MENTIONS = /\/manual\/|(^|\/)(index|report|evidence|office_results|departures|references)$/;
  const contents = [...document.querySelectorAll("nav.bd-links a.reference")];
  const isName = new URLSearchParams(location.search).get("q")?.includes("_");
  Scorer.score = ([page, , , , score]) => {
    const place = contents.findIndex((link) => link.pathname.endsWith(`/${page}.html`)) / 1000;
    if (isName) return score + (page.includes("/manual/") ? 0.5 : 0) - place;
    return (LISTS.test(page) ? score / 10 : score - (MENTIONS.test(page) ? 0.5 : 0)) - place;
  };

  // The results page does not typeset equations. A symbol is spelled out, and a formula left out.
  const SYMBOLS = {
    alpha: "α", lambda: "λ", theta: "θ", tau: "τ", xi: "ξ", pi: "π", times: "×", le: "≤", ge: "≥",
  };
  const plain = (tex) => {
    const text = tex
      .trim()
      .replace(/^\\\(|\\\)$/g, "")
      .replace(/\\([a-z]+)/g, (command, name) => SYMBOLS[name] ?? command)
      .replace(/_(\d)/g, (_, digit) => "₀₁₂₃₄₅₆₇₈₉"[digit]);
    return /[\\{^_]/.test(text) ? "…" : text;
  };

  const htmlToText = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    // The theme keeps a contents list for print at the start of a page.
    const unread = "h1, .onlyprint, .bd-header-article, .bd-sidebar-secondary, .hide";
    page.querySelectorAll(unread).forEach((element) => element.remove());
    // The first match is quoted, and one in a sentence says more than one in code.
    page.querySelectorAll("article pre").forEach((code) => code.closest("article").append(code));
    page.querySelectorAll("td, th").forEach((cell) => cell.append(" "));
    page.querySelectorAll(".math").forEach((maths) => maths.replaceWith(plain(maths.textContent)));
    return htmlToText(page.documentElement.outerHTML, anchor).trim();
  };
});
