name: lossbook
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.11,<3.14
  - pytorch-cpu>=2.6
  - torchvision
  - timm
  - pillow
  - pillow-heif
  - pandas
  - scipy
  - scikit-learn
  - matplotlib-base
  - seaborn-base
  - plotly
  - pydantic
  - lazy-loader
  - typer
  - ruamel.yaml
  - jupyter-book>=1.0.4,<2
  - jupyterlab
  - jupytext
  - papermill
  - py-cpuinfo
  - pip
  - pip:
      - --editable . # Also brings sphinx-mathjax-offline.
