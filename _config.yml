title: lossbook
author: The lossbook contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", "**.ipynb_checkpoints", "_build"]

execute:
  # Jupyter Book's own cache cannot see an edit in src/. The extension below keeps pages instead.
  execute_notebooks: force
  timeout: -1
  stderr_output: remove # Progress bars. A failed run is announced in the page itself.

html:
  favicon: book/_static/favicon.svg

latex:
  latex_documents: {targetname: lossbook.tex}

parse:
  myst_enable_extensions: [dollarmath, colon_fence]

sphinx:
  extra_extensions: [lossbook.site.sphinx_ext]
  config:
    nb_execution_raise_on_error: true
    nb_merge_streams: true
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show code
    nb_code_prompt_hide: Hide code
    mathjax_path: tex-svg-full.js
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [sliders.js, page.js, search.js]
    myst_heading_anchors: 3
    latex_use_xindy: false # The book has no index.
    latex_elements:
      papersize: a4paper
      extraclassoptions: openany,oneside
      fncychap: ""
      tableofcontents: |
        \setcounter{tocdepth}{0}\sphinxtableofcontents
        \chapter*{Overview}\markboth{Overview}{Overview}
      preamble: |
        % A line of 100 characters fits, and no column of a table is narrower than a word.
        \setmonofont{DejaVuSansMono}[Extension=.ttf, Scale=0.8, BoldFont=*-Bold,
          ItalicFont=*-Oblique, BoldItalicFont=*-BoldOblique]
        \setlength{\tymin}{50pt}
        \setlength{\LTcapwidth}{5.8in}
        \hypersetup{bookmarksdepth=2}
        % Tables are set small and ragged. A figure is centred, and stays with its caption.
        \newcolumntype{T}{L}
        \AddToHook{env/tabulary/before}{\small\setlength{\tabcolsep}{4pt}}
        \AddToHook{env/longtable/before}{\small\setlength{\tabcolsep}{4pt}}
        \renewcommand{\sphinxincludegraphics}[2][]{%
          \makebox[\linewidth]{\sphinxsafeincludegraphics[#1]{#2}}\par\nopagebreak}
        \raggedbottom
        % No line or heading is left alone at the edge of a page, and the contents take one page.
        \widowpenalty=10000 \clubpenalty=10000
        \AddToHook{env/DUlineblock/before}{\needspace{6\baselineskip}}
        \usepackage{etoolbox}
        \makeatletter\patchcmd{\l@chapter}{1.0em}{0.2em}{}{}\patchcmd{\l@part}{2.25em}{1.4em}{}{}\makeatother
    html_context: {default_mode: auto} # Otherwise the theme logs an error on a first visit.
    html_theme_options:
      navbar_persistent: [] # Otherwise the menu button is dead at phone width.
      use_download_button: true
      home_page_in_toc: true
