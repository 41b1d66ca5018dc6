name: Test and publish the book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Install torch without CUDA, which would fill the disk
        run: |
          python -m venv .venv
          .venv/bin/pip install --constraint requirements.txt --no-deps torch torchvision \
            --index-url https://download.pytorch.org/whl/cpu
      - run: bash .ci/run
      - run: make book
        env:
          LOSSBOOK_REPOSITORY: ${{ github.repository }}
      - uses: actions/upload-artifact@v6
        with:
          name: colab
          path: _build/html/colab
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  chapter:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: python -m pip install --constraint requirements.txt --editable .
      - run: >
          papermill book/center_loss.ipynb out.ipynb
          -p epochs 1 -p images 2000 -p demos false -p out_dir out
      - name: Check that every run was healthy
        shell: python
        run: |
          import pandas

          results = pandas.read_csv("out/results.csv")
          assert set(results.status) == {"ok"}, results

  colab:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - run: git switch --orphan colab
      - uses: actions/download-artifact@v6
        with:
          name: colab
      - name: Replace the branch that the Open in Colab buttons point to
        run: |
          git add --all
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com \
            commit --message "Publish the chapters for Colab"
          git push --force origin colab

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
