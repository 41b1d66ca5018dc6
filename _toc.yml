format: jb-book
root: book/index.ipynb
parts:
  - caption: The shape of features
    chapters:
      - file: book/softmax.ipynb
      - file: book/center_loss.ipynb
      - file: book/training_loop.ipynb
      - file: book/center_lambda.ipynb
      - file: book/triplet.ipynb
  - caption: What the losses are for
    chapters:
      - file: book/margins.ipynb
      - file: book/unseen.ipynb
      - file: book/unknowns.ipynb
  - caption: Open-set adaptation
    chapters:
      - file: book/boundary_losses.ipynb
      - file: book/digits.ipynb
      - file: book/osda.ipynb
      - file: book/osda_sensitivity.ipynb
      - file: book/beyond.ipynb
  - caption: Make it yours
    chapters:
      - file: book/own_loss.ipynb
      - file: book/your_images.ipynb
  - caption: Results and sources
    chapters:
      - file: book/report.ipynb
      - file: book/evidence.ipynb
      - file: book/office_results.ipynb
      - file: book/departures.md
      - file: book/references.md
  - caption: Manual
    chapters:
      - file: book/manual/running.md
      - file: book/manual/parameters.ipynb
      - file: book/manual/sweeps.md
      - file: book/manual/data.md
      - file: book/manual/api.md
      - file: book/manual/speed.ipynb
      - file: book/manual/code.md
