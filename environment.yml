name: lossbook
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch-cpu>=2.6
  - torchvision
  - timm
  - pillow
  - pillow-heif
  - pandas
  - scipy
  - scikit-learn
  - matplotlib-base
  - pydantic
  - typer
  - ruamel.yaml
  - jupyter-book>=1.0.4,<2
  - jupyterlab
  - jupytext
  - papermill
  - py-cpuinfo
  - pip
  - pip:
      - --editable . # Also brings pylatexenc and sphinx-mathjax-offline.
