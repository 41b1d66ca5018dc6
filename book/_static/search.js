// Improves the order of Sphinx's search results, and the text that it quotes from each page.
document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return;

  // Sphinx breaks ties by the alphabet. The pages that list every name match nearly any search,
  // so they come last, and a chapter that teaches a term comes before a page that mentions it.
  const LISTS = /(^|\/)(api|parameters)$/;
  const MENTIONS = /\/manual\/|(^|\/)(index|report|evidence|office_results|departures|references)$/;
  Scorer.score = ([page, , , , score]) =>
    LISTS.test(page) ? score / 10 : score - (MENTIONS.test(page) ? 0.5 : 0);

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
    const unread = ".onlyprint, .bd-header-article, .bd-sidebar-secondary, .hide";
    page.querySelectorAll(unread).forEach((element) => element.remove());
    page.querySelectorAll(".math").forEach((maths) => maths.replaceWith(plain(maths.textContent)));
    return htmlToText(page.documentElement.outerHTML, anchor);
  };
});
